"""The time to import the package and to print the command's help."""

import subprocess
import sys
from functools import partial

from benchmarks.harness import Result, at_most, race, show


def python(*arguments):
    return partial(subprocess.run, [sys.executable, *arguments], check=True, capture_output=True)


def run():
    peer, imported, helped, loaded = race(
        python("-c", "import numpy, narwhals"),
        python("-c", "import regimelens"),
        python("-m", "regimelens", "--help"),
        python("-c", "from regimelens import summarize"),
        rounds=10,
    )
    yield at_most("`import regimelens`", imported, peer, "NumPy and Narwhals", 1.5)
    yield at_most("`regimelens --help`", helped, peer, "NumPy and Narwhals", 1.5)
    yield Result(
        "First use, which loads Polars and SciPy", f"{loaded / peer:.2f}× ({loaded:.3g} s)"
    )


if __name__ == "__main__":
    show(run())
