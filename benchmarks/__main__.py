"""Run the named benchmarks, or all of them, and print one table."""

import sys
from importlib import import_module

from benchmarks.harness import show

ALL = ["importance", "summary", "sql", "scale", "shapley", "trees", "model", "why", "report"]
ALL += ["startup", "growth", "history", "inputs", "outcomes"]

show(result for name in sys.argv[1:] or ALL for result in import_module(f"benchmarks.{name}").run())
