"""What programs may rely on. `python -m tests.test_public_api` prints it."""

import dataclasses
import inspect
import subprocess
import sys
from pathlib import Path

import click
import duckdb
import polars as pl
from sklearn.linear_model import LinearRegression

import regimelens as rl
from regimelens._cli import main
from tests.support import series

PINNED = Path(__file__).with_name("public_api.txt")
TABLES = [
    "findings",
    "importance",
    "global_importance",
    "sample_sizes",
    "stability",
    "changes",
    "rows_needed",
]


def signature(function):
    whole = inspect.signature(function)
    bare = [p.replace(annotation=p.empty) for p in whole.parameters.values() if p.name != "self"]
    return inspect.Signature(bare)


def names(owner, prefix):
    public = getattr(owner, "__all__", None) or [x for x in vars(owner) if not x.startswith("_")]
    for name in sorted(public):
        member = getattr(owner, name)
        if inspect.isroutine(member):
            yield f"{prefix}.{name}{signature(member)}"
        elif isinstance(member, property):
            yield f"{prefix}.{name}"
        elif dataclasses.is_dataclass(member):
            yield f"{prefix}.{name}: {' '.join(field.name for field in dataclasses.fields(member))}"
        else:
            yield f"{prefix}.{name}"
            yield from names(member, f"{prefix}.{name}")


def columns():
    summary = rl.summarize(series(), regime="r", time="t")
    for method in [*TABLES, "to_frame"]:
        yield f"columns of Summary.{method}: {' '.join(getattr(summary, method)().columns)}"
    rows = series().with_columns(day=pl.int_range(pl.len()) * 60 // pl.len())
    judged = rl.summarize(rows, regime="day", features=["a", "b"], time=False).monitor(55)
    yield f"columns of Summary.monitor: {' '.join(judged.columns)}"
    days = rl.summarize(rows.select("day", "a", shap_a="a"), regime="day")
    yield f"columns of Summary.alarms: {' '.join(days.alarms(55).columns)}"
    yield f"columns of Summary.inputs: {' '.join(days.inputs().columns)}"
    split = rl.summarize(rows.select("r", "a", "day"), regime="r", by="day")
    yield f"columns of Summary.locate: {' '.join(split.locate().columns)}"
    model = LinearRegression().fit(rows.select("a"), rows["a"])
    why = rl.diagnose(
        rows.select("r", "t", "a"), regime="r", baseline="calm", time="t", model=model
    )
    for method in ("split", "sources", "dependence"):
        yield f"columns of Diagnosis.{method}: {' '.join(getattr(why, method)().columns)}"
    yield f"columns of regime_sample_sizes: {' '.join(rl.regime_sample_sizes([1]).columns)}"


def in_sql():
    with duckdb.connect() as con:
        con.from_arrow(series().drop("t").to_arrow()).create("shap")
        rl.sql.install(con)
        listed = "SELECT function_name, parameters FROM duckdb_functions() WHERE NOT internal"
        for name, parameters in sorted(con.sql(listed).fetchall()):
            if not name.startswith("_"):
                baseline = ", 'calm'" * ("baseline" in parameters)
                result = " ".join(con.sql(f"FROM {name}('shap', 'r'{baseline})").columns)
                yield f"macro {name}({', '.join(parameters)}): {result}"
        for name in ("importance", "rankings", "sample_sizes", "stability", "changes"):
            own = {"features": ["a"], "baseline": "calm" if name == "changes" else None}
            query = rl.sql.render(name, dialect="duckdb", table="shap", regime="r", **own)
            yield f"columns of template {name}: {' '.join(con.sql(query).columns)}"


def flags():
    for name, command in sorted(main.commands.items()):
        options = [x for p in command.params if isinstance(p, click.Option) for x in p.opts]
        yield f"regimelens {name} {' '.join(sorted(options))}"


def public_api():
    return [*names(rl, "rl"), *columns(), *in_sql(), *flags()]


def test_the_public_api_is_as_pinned():
    assert public_api() == PINNED.read_text("utf-8").splitlines()


def test_importing_the_package_or_asking_for_help_loads_no_engine():
    heavy = {"duckdb", "pandas", "plotly", "polars", "pyarrow", "pyspark", "scipy"}
    code = "import sys, regimelens, regimelens._cli; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    assert heavy & set(loaded.stdout.split()) == set()


if __name__ == "__main__":
    print("\n".join(public_api()))
