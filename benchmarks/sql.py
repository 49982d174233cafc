"""The DuckDB template and macro against the query that one would write by hand."""

import duckdb
import numpy as np
import polars as pl

import regimelens as rl
from benchmarks.harness import Result, at_most, race, show

ROWS, FEATURES = 2_000_000, [f"f{number:02}" for number in range(50)]


def run():
    con = duckdb.connect()
    values = ", ".join(f"random() - 0.5 AS {name}" for name in FEATURES)
    con.execute(
        f"CREATE TABLE shap AS SELECT 'r' || hash(i) % 8 AS regime, {values} "
        f"FROM range({ROWS}) AS numbers (i)"
    )
    rl.sql.install(con)
    means = ", ".join(f"avg(abs({name}))" for name in FEATURES)
    queries = [
        f"SELECT regime, {means} FROM shap GROUP BY regime ORDER BY regime",
        rl.sql.render(
            "importance", dialect="duckdb", table="shap", regime="regime", features=FEATURES
        ),
        "FROM per_regime_importance('shap', 'regime')",
    ]
    expected, *others = (pl.DataFrame(con.sql(query)) for query in queries)
    for found in others:
        np.testing.assert_allclose(found["importance"], np.ravel(expected[:, 1:]), rtol=1e-10)

    runs = [lambda query=query: con.sql(query).fetchall() for query in queries]
    by_hand, template, macro = race(*runs, rounds=9)
    work = "DuckDB `importance` template, 2M × 50"
    yield at_most(work, template, by_hand, "the hand-written query", 1.25)
    measured = f"{macro / by_hand:.2f}× the hand-written query ({macro:.3g} s, {by_hand:.3g} s)"
    yield Result("DuckDB `per_regime_importance` macro, 2M × 50", measured)


if __name__ == "__main__":
    show(run())
