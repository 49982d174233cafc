"""200 million rows of Parquet: peak memory, and time against 20 million."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from benchmarks.data import by_hand, make
from benchmarks.harness import Result, in_own_process, show

FILE_ROWS, FILES = 5_000_000, 40
SETUP = "import duckdb, polars as pl, regimelens as rl; from regimelens._cli import main"
IN_PYTHON = """
result = rl.per_regime_importance(%s({files!r}), regime="regime").%s()
result.unpivot(index="feature", variable_name="regime", value_name="importance").write_csv({out!r})
"""
COMMAND = """
try:
    main(["importance", *{files!r}, "--regime", "regime", "-o", {out!r}])
except SystemExit as end:
    assert end.code == 0
"""
WAYS = {
    "DuckDB": IN_PYTHON % ("duckdb.read_parquet", "pl"),
    "lazy Polars": IN_PYTHON % ("pl.scan_parquet", "collect"),
    "command line": COMMAND,
}


def run():
    with TemporaryDirectory() as folder:
        files = [str(Path(folder, f"{number}.parquet")) for number in range(FILES)]
        for seed, file in enumerate(files):
            rows = make(FILE_ROWS, 10, seed=seed).cast({pl.Float64: pl.Float32})
            rows.write_parquet(file, compression="snappy")
        whole = pl.scan_parquet(files).cast({pl.Float32: pl.Float64})
        expected, out = by_hand(whole).sort("regime")["f9"], str(Path(folder, "out.csv"))
        for way, work in WAYS.items():
            small, large = (
                min(
                    (
                        in_own_process(SETUP, work.format(files=files[:count], out=out))
                        for _ in "ab"
                    ),
                    key=lambda run: run["seconds"],
                )
                for count in (FILES // 10, FILES)
            )
            found = pl.read_csv(out).filter(feature="f9").sort("regime")["importance"]
            np.testing.assert_allclose(found, expected, rtol=1e-10)
            Path(out).unlink()
            growth = large["seconds"] / small["seconds"]
            yield Result(
                f"200M rows × 10 float32, {way}",
                f"{large['peak']:,.0f} MB peak; {growth:.1f}× the time of 20M "
                f"({large['seconds']:.3g} s)",
                "< 2 GB; ≤ 12×",
                large["peak"] < 2000 and growth <= 12,
            )


if __name__ == "__main__":
    show(run())
