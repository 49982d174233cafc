import io
import json
import re
from pathlib import Path

import lightgbm
import numpy as np
import polars as pl
import pytest

import regimelens as rl
from tests.diagnosis.cases import diagnosed, mixed
from tests.support import DEMO, DEMO_INPUTS, DEMO_MODEL, assert_same

FRAME = mixed(400)
WHY = "why rows.csv --regime r --baseline a"


@pytest.fixture
def run(run):
    FRAME.write_csv("rows.csv")
    return run


def test_it_tells_the_story_or_gives_a_table(run):
    assert "`negated`" in run(WHY).stdout
    assert "--model" in run(WHY).stdout
    table = pl.read_csv(io.StringIO(run(f"{WHY} --cluster id --format csv").stdout))
    assert_same(table, diagnosed(FRAME, cluster="id").split())
    assert "reversed" in run(f"{WHY} --show split").stdout
    assert "(missing)" in run(f"{WHY} --show dependence --features lost").stdout
    kept = json.loads(run(f"{WHY} --exclude lost,flag,level --format json").stdout)
    assert [line["feature"] for line in kept] == ["shifted", "grown", "negated"]


def test_labels_that_two_files_spell_differently_are_one(run):
    numbered = FRAME.with_columns(r=(pl.col("r") == "b").cast(int))
    numbered[::2].write_csv("one.csv")
    numbered[1::2].cast({"r": float}).write_csv("two.csv")
    (line,) = json.loads(
        run("why one.csv two.csv --regime r --baseline 0 --features grown --format json").stdout
    )
    assert line["change"] == pytest.approx(diagnosed(FRAME).split()["change"][1])


def test_bad_input_names_flags(run):
    assert "Pass --model" in run(f"{WHY} --show sources", code=2).stderr
    assert "--model" in run(f"{WHY} --sample 50", code=2).stderr
    assert "--show segments" in run(f"{WHY} --by level", code=2).stderr
    run("summarize rows.csv --regime r --prefix shap_ -o s.parquet")
    assert "holds no inputs" in run("why s.parquet --baseline a", code=2).stderr
    Path("rows.csv").write_text("r,x,shap_x\n" + "a,1.5,1\nb,2,1\n" * 9 + "b,1.2.3,1\n")
    assert "1.2.3" in run(WHY, code=2).stderr


def test_a_model_gives_sources_and_a_report_that_says_why(run):
    flights = pl.read_parquet(DEMO_INPUTS).filter(pl.col("season").is_in(["spring", "summer"]))
    flights[::4].write_parquet("f.parquet")
    given = f"f.parquet --regime season --baseline spring --no-time --model {DEMO_MODEL}"
    sources = pl.DataFrame(json.loads(run(f"why {given} --show sources --format json").stdout))
    assert sources.filter(feature="hour").sort("contribution")["source"][-1] == "temperature"
    run(f"report {given} -o r.html")
    assert re.search('class="why">.*#feature=temperature"', Path("r.html").read_text("utf-8"))


def test_the_demo_says_why(run):
    assert re.search("`hour`.* 6.95 → 9.19 minutes.\n +That is because", run("demo").stdout)


def test_the_demo_s_inputs_and_model_give_its_values():
    inputs, values = (pl.read_parquet(path)[::50] for path in (DEMO_INPUTS, DEMO))
    explanation = rl.explain(lightgbm.Booster(model_file=DEMO_MODEL), inputs)
    np.testing.assert_allclose(explanation.values, values[explanation.feature_names], atol=1e-5)
    assert sum(path.stat().st_size for path in (DEMO, DEMO_INPUTS, DEMO_MODEL)) < 1e6
