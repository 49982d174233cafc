"""What the sums for the bridge, and those of the outcomes, add to a scan."""

from functools import partial
from unittest.mock import patch

import duckdb
import numpy as np
import polars as pl

import regimelens as rl
from benchmarks.harness import at_most, race
from regimelens._plan import Plan

ROWS, FEATURES = 2_000_000, [f"shap_{j}" for j in range(20)]


def without_scores(call):
    """No option leaves these sums out, so the plan is kept from taking them up."""
    with patch.object(Plan, "scored", lambda plan, _: plan):
        return call()


def run():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(ROWS, len(FEATURES))) * 0.3
    happened = rng.logistic(size=ROWS) < values.sum(axis=1) - 2
    rows = pl.DataFrame(values, FEATURES).with_row_index("t")
    rows = rows.with_columns(month=pl.col("t") * 12 // ROWS, y=happened)
    con = duckdb.connect()
    con.from_arrow(rows.to_arrow()).create("scored")
    sources = {"pandas": rows.to_pandas(), "Polars": rows, "lazy Polars": rows.lazy()}
    sources["DuckDB"] = con.table("scored")
    means = ", ".join(f"avg(abs({name}))" for name in FEATURES)
    for engine, source in sources.items():
        plain = partial(rl.summarize, source, regime="month", time="t")
        linked = partial(plain, base=-2, about={"scale": "log-odds"})
        judged = partial(linked, outcome="y")
        query = f"SELECT month, {means} FROM scored GROUP BY month"
        bare, bridge, link, outcomes, group_by = race(
            partial(without_scores, plain),
            plain,
            linked,
            judged,
            lambda query=query: con.sql(query).fetchall(),
        )
        yield at_most(f"The bridge, 2M × 20, {engine}", bridge, bare, "without", 1.2)
        yield at_most(f"The bridge in probabilities, {engine}", link, bare, "without", 1.2)
        if engine == "DuckDB":
            yield at_most("Outcomes, DuckDB", outcomes, group_by, "a hand-written group-by", 6)
        else:
            yield at_most(f"Outcomes, {engine}", outcomes, bridge, "without", 3)
