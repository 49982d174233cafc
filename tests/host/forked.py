"""A program that forks, after the kind of use that its argument names. It prints what came of it.

Each line is a call's name and its outcome in the child: "result", or "spawn" for the refusal.
"""

import os
import signal
import sys
import tempfile
import threading
import time
import traceback
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl

VALUES = np.random.default_rng(0).normal(size=(3000, 2))
INPUTS = pd.DataFrame(VALUES, columns=["a", "b"])
ROWS = INPUTS.assign(r=np.arange(3000) // 100, t=np.arange(3000))


def in_child(calls):
    """Run the calls that a function makes, in one child, which is ended if it hangs."""
    sys.stdout.flush()
    if pid := os.fork():
        sys.exit(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
    signal.alarm(60)
    for name, call in calls().items():
        try:
            call()
            print(name, "result", flush=True)
        except BaseException as error:
            print(name, "spawn" if "spawn" in str(error) else "failed", flush=True)
            traceback.print_exc()
    os._exit(0)


def summarize():
    import regimelens as rl

    means = rl.summarize(ROWS, regime="r", time="t").global_importance()["importance"]
    np.testing.assert_allclose(sorted(means), sorted(np.abs(VALUES).mean(axis=0)))


def imported():
    import regimelens as rl

    assert rl.summarize
    in_child(lambda: {"summarize": summarize})


def polars_alone():
    pl.DataFrame(VALUES).sort("column_0")
    in_child(lambda: {"summarize": summarize})


def models():
    """OpenMP has started its threads, and another thread is inside a model."""
    import lightgbm
    import xgboost
    from sklearn.ensemble import HistGradientBoostingRegressor
    from sklearn.svm import SVR

    import regimelens as rl

    def check(model):
        expected = rl.explain(model.fit(INPUTS, INPUTS["a"]), INPUTS).values

        def call():
            np.testing.assert_array_equal(rl.explain(model, INPUTS).values, expected)
            found = rl.with_shap(INPUTS, model)[["shap_a", "shap_b"]]
            np.testing.assert_array_equal(found, expected)

        return call

    calls = {
        "lightgbm": check(lightgbm.LGBMRegressor(n_estimators=3, n_jobs=2, verbose=-1)),
        "xgboost": check(xgboost.XGBRegressor(n_estimators=3, n_jobs=2)),
        "histogram": check(HistGradientBoostingRegressor(max_iter=3)),
    }
    entered = threading.Event()

    class Slow(SVR):
        def predict(self, rows):
            entered.set()
            time.sleep(600)

    slow = Slow().fit(VALUES[:9], VALUES[:9, 0])
    threading.Thread(target=rl.explain, args=(slow, VALUES[:2]), daemon=True).start()
    entered.wait()
    in_child(lambda: calls)


def everything():
    """Every public function and method, in a child of a process that has run them all."""
    import duckdb
    from click.testing import CliRunner
    from sklearn.linear_model import Ridge

    import regimelens as rl
    from regimelens._cli import main

    model, folder = Ridge().fit(INPUTS, INPUTS["a"]), tempfile.mkdtemp(dir=".")
    roles = {"regime": "r", "time": "t"}
    summary, frame = rl.summarize(ROWS, **roles), pl.from_pandas(ROWS)
    first, rest = (rl.summarize(part, **roles) for part in (ROWS[:2900], ROWS[2900:]))
    stored, importance = summary.to_frame(), rl.per_regime_importance(VALUES, labels=ROWS["r"])
    diagnosis = rl.diagnose(ROWS[:200], baseline=0, model=model, **roles)
    explanation, history = rl.explain(model, frame), rl.History(folder)
    check = summary.check(0)
    frame.write_csv("rows.csv")
    halves = rl.periods("t", {"early": (0, 1499), "late": (1500, 2999)})

    def command():
        done = CliRunner().invoke(main, ["sizes", "rows.csv", "--regime", "r"])
        assert done.exit_code == 0, done.stderr

    def in_database():
        with duckdb.connect() as connection:
            rl.sql.summarize(connection, query="SELECT 1 AS r, 2.0 AS x", regime="r")

    tables = "changes findings global_importance importance rows_needed sample_sizes stability"
    charts = "changes global_importance heatmap importance ranks stability timeline"
    further = {"by": ROWS["t"] % 2, "outcome": ROWS["a"], "base": 0}
    full = rl.summarize(VALUES, regime=ROWS["r"] // 15, **further)
    of_full = ("bridge", "locate", "performance", "slopes")
    calls = {
        **{f"Summary.{x}": getattr(full, x) for x in of_full},
        **{
            f"plot.{x}": lambda x=x: getattr(rl.plot, x)(full)
            for x in ("bridge", "performance", "segments")
        },
        "Summary.segment": lambda: full.segment(segment=0),
        **{f"Summary.{x}": getattr(summary, x) for x in tables.split()},
        **{f"Summary.{x}": getattr(summary, x) for x in ("stability_matrix", "to_frame")},
        **{f"Diagnosis.{x}": getattr(diagnosis, x) for x in ("dependence", "sources", "split")},
        **{f"plot.{x}": lambda x=x: getattr(rl.plot, x)(summary) for x in charts.split()},
        "Summary.from_frame": lambda: rl.Summary.from_frame(stored),
        "Summary.merge": lambda: first.merge(rest),
        "Summary.monitor": lambda: summary.monitor(25),
        "Summary.alarms": lambda: summary.alarms(25),
        "Summary.inputs": lambda: rl.summarize(ROWS, regime="r", model=model).inputs(),
        "Summary.regroup": lambda: summary.regroup(halves),
        "History.add": lambda: history.add(summary),
        "History.check": lambda: history.check(25),
        "Summary.check": lambda: summary.check(0),
        "Check.to_dict": check.to_dict,
        "Check.to_frame": check.to_frame,
        "History.summary": history.summary,
        "History.remove": lambda: history.remove([29]),
        "plot.monitor": lambda: rl.plot.monitor(summary, 25),
        "plot.beeswarm": lambda: rl.plot.beeswarm(explanation, regime=ROWS["r"] // 15),
        "plot.overview": lambda: rl.plot.overview(explanation, 0),
        "plot.waterfall": lambda: rl.plot.waterfall(explanation, 0),
        "plot.dependence": lambda: rl.plot.dependence(diagnosis, "a"),
        "plot.split": lambda: rl.plot.split(diagnosis),
        "detect_breaks": lambda: rl.detect_breaks(ROWS.drop(columns="r"), time="t"),
        "diagnose": lambda: rl.diagnose(explanation[:200], regime=ROWS["r"][:200], baseline=0),
        "explain": lambda: rl.explain(model, frame),
        "linear_shap": lambda: rl.linear_shap({"a": 1, "b": 2}, INPUTS),
        "per_regime_importance": lambda: rl.per_regime_importance(VALUES, labels=ROWS["r"]),
        "per_regime_rankings": lambda: rl.per_regime_rankings(importance),
        "regime_sample_sizes": lambda: rl.regime_sample_sizes(np.arange(40) // 20),
        "report": lambda: rl.report(first.merge(rest).regroup(halves), "report.html"),
        "sql.summarize": in_database,
        "summarize": summarize,
        "with_shap": lambda: rl.with_shap(ROWS, model),
        "command": command,
        "repr": lambda: repr((summary, diagnosis, history)),
        "thread": lambda: ThreadPoolExecutor().submit(summarize).result(),
    }
    for call in calls.values():
        call()
    in_child(lambda: calls)


if __name__ == "__main__":
    globals()[sys.argv[1]]()
