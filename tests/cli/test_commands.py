import json
import os
import pty
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import regimelens as rl
from tests.report.pages import first_screen, html_of, words
from tests.support import assert_same, series

DATA = series()
SUMMARY = rl.summarize(DATA, regime="r", time="t")


@pytest.fixture
def run(run):
    DATA.write_parquet("shap.parquet")
    return run


def table(result):
    return pl.read_csv(result.stdout.encode())


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("importance --confidence 0.8", SUMMARY.importance(0.8)),
        ("sizes --threshold 500", SUMMARY.sample_sizes(500).drop("n_effective")),
        ("findings --consecutive --min-ratio 7", SUMMARY.findings(None, True, min_ratio=7)),
        ("findings --baseline boom --baseline calm", SUMMARY.findings(["calm", "boom"])),
        ("changes --baseline boom", SUMMARY.changes("boom")),
        ("stability --consecutive --tolerance 0.2", SUMMARY.stability(None, True, 0.2)),
        ("plan --top 2", SUMMARY.rows_needed(top_k=2)),
    ],
)
def test_commands_give_the_librarys_tables(run, line, expected):
    line += " shap.parquet --regime r"
    assert_same(table(run(line, "--format", "csv"))[expected.columns], expected, rel=1e-12)
    run(line, "-o", "out.json")
    assert_same(pl.read_json("out.json")[expected.columns], expected, rel=1e-12)
    assert "crisis" in run(line).stdout


def test_the_table_is_ranked_and_marks_small_regimes(run):
    Path("few.csv").write_text("r,x,y,note,bias\na,1.5,-1234.567,u,9\na,0.5,1234.567,v,9\n")
    result = run("importance few.csv --regime r")
    title, _, first, second = result.stdout.splitlines()
    assert title == "a (2 rows, small sample)"
    assert (first.split()[:3], second.split()[:3]) == (["1", "y", "1,235"], ["2", "x", "1.00"])
    assert "Features (2): 'x', 'y'\nLeft out: 'note', 'bias'" in result.stderr
    assert table(run("importance few.csv --regime r --format csv")).columns[:4] == [
        "regime",
        "feature",
        "importance",
        "rank",
    ]


def test_the_only_date_column_is_time_unless_told_otherwise(run):
    assert "Time: 't'" in run("plan shap.parquet --regime r").stderr
    untimed = table(run("plan shap.parquet --regime r --no-time --format csv"))
    assert_same(untimed, rl.summarize(DATA, regime="r", time=False).rows_needed())
    DATA.with_columns(u="t").write_parquet("two.parquet")
    assert "several date columns" in run("plan two.parquet --regime r", code=2).stderr


RICH = DATA.with_columns(
    w=pl.int_range(pl.len()) % 3, id=(pl.int_range(pl.len()) % 50).cast(pl.String)
)
FEATURES = list("abcd")
LONG = DATA.with_row_index("n").unpivot(index=["n", "t", "r"])
VECTORS = DATA.select("t", "r", v=pl.format("[{}, {}, {}, {}, 9, 0, 0, 0, 0, 9]", *FEATURES))


@pytest.mark.parametrize(
    ("data", "flags", "options"),
    [
        (
            RICH,
            "--regime r --cluster id --weight w",
            {"cluster": "id", "weight": "w", "time": None},
        ),
        (RICH, "--regime r --time t --cluster id --cluster w", {"cluster": ["id", "w"]}),
        (
            RICH,
            "--every 1mo --cluster id --exclude w",
            {"regime": rl.periods("t", every="1mo"), "cluster": "id", "time": None},
        ),
        (
            RICH,
            "--every 1mo --cluster id --exclude w --panel",
            {"regime": rl.periods("t", every="1mo"), "cluster": "id"},
        ),
        (RICH, "--regime r --exclude w,id --group ab=a,b", {"groups": {"ab": ["a", "b"]}}),
        (RICH, "--regime r --features d,c --features a", {"features": list("dca")}),
        (DATA, "--every 1mo", {"regime": rl.periods("t", every="1mo")}),
        (DATA, "--regime t --regime r --every 1y", {"regime": [rl.periods("t", every="1y"), "r"]}),
        (
            DATA,
            "--period jan=..2024-01-31 --outside later",
            {"regime": rl.periods("t", {"jan": (None, "2024-01-31")}, outside="later")},
        ),
        (
            RICH.rename({x: f"shap_{x}" for x in FEATURES} | {"r": "a"}),
            "--regime a --prefix shap_",
            {},
        ),
        (LONG, "--regime r --long variable value --row n", {}),
        (VECTORS, "--regime r --vector v --features a,b,c,d --bias last --class 0", {}),
    ],
)
def test_flags_reach_the_library(run, data, flags, options):
    data.write_csv("rows.csv")
    expected = rl.summarize(
        RICH, **{"regime": "r", "time": "t", "features": FEATURES} | options
    ).importance()
    assert_same(table(run(f"importance rows.csv --format csv {flags}"))[expected.columns], expected)


def test_a_top_k_extract_shows_its_bounds(run):
    rows = [{"r": "a", "top": [{"feature": name, "attribution": 2.0}]} for name in "xy"]
    pl.DataFrame(rows).write_ndjson("top.jsonl")
    result = run("importance top.jsonl --regime r --top-k top")
    assert "at most" in result.stdout
    assert "'x' 50%, 1 to 2" in result.stderr


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("importance nowhere.csv --regime r", "no data file"),
        ("importance shap.parquet", "with --regime"),
        ("importance shap.parquet --regime r --features a,z", "no column 'z'"),
        ("importance shap.parquet --regime r --exclude z", "no column 'z'"),
        ("importance shap.parquet --regime r --time t --no-time", "only one of"),
        ("importance shap.parquet --regime r -o ./shap.parquet", "is an input"),
        ("importance shap.parquet --regime r -o nowhere/out.csv", "Cannot write"),
        ("changes shap.parquet --every 1y", "nothing to compare"),
        ("changes shap.parquet --regime r --baseline lull", "no regime 'lull'"),
        ("importance shap.parquet --period 2024", "Write --period like"),
    ],
)
def test_bad_input_gives_one_message_and_loses_nothing(run, line, message):
    assert message in run(line, code=2).stderr.splitlines()[-1]
    assert pl.read_parquet("shap.parquet").equals(DATA)
    assert [path.name for path in Path().iterdir()] == ["shap.parquet"]


def test_text_stays_text_in_terminals_and_spreadsheets(run):
    pl.DataFrame({"r": ["=1+1", "\x1b[2J[red]"], "@x": [1.0, 2.0]}).write_parquet("odd.parquet")
    shown = run("importance odd.parquet --regime r")
    assert "\\x1b[2J[red]" in shown.stdout
    assert "\x1b" not in shown.output
    assert "\n'=1+1,'@x,1.0" in run("importance odd.parquet --regime r --format csv").stdout


def monitored(rows, scale=(1, 1, 1)):
    values = np.random.default_rng(0).normal(size=(2 * rows, 3)) * [3, 2, 1]
    values[rows:] *= scale
    labels = pl.Series(["old"] * rows + ["new"] * rows)
    pl.DataFrame(values, schema=["x", "y", "z"]).with_columns(r=labels).write_parquet(
        "rows.parquet"
    )
    return "check rows.parquet --regime r --baseline old"


def judged(run, line, *more, code=0):
    """The last regime of a check's outcome."""
    return json.loads(run(line, *more, "--format", "json", code=code).stdout)["regimes"][-1]


def test_check_passes_what_is_unchanged(run):
    assert judged(run, monitored(20_000), "--strict")["verdict"] == "unchanged"


def test_check_fails_what_changed_and_names_the_features(run):
    assert "`z`" in run(monitored(2000, (1, 1, 4)), code=1).stdout
    outcome = json.loads(run(monitored(2000, (1, 1, 4)), "--format", "json", code=1).stdout)
    assert (outcome["passed"], outcome["regimes"][0]["failures"]) == (False, ["feature"])
    assert outcome["regimes"][0]["features"] == ["z", "x", "y"]


def test_check_lists_what_is_inconclusive_and_fails_it_if_strict(run):
    assert judged(run, monitored(20))["verdict"] == "inconclusive"
    run(monitored(20), "--strict", code=1)


def test_check_can_bound_magnitude_and_ndcg(run):
    for scale in (12, 1 / 12):
        run(monitored(2000, scale), "--on", "direction")
        bounded = judged(run, monitored(2000, scale), "--max-magnitude-ratio", 2, code=1)
        assert bounded["failures"] == ["size", "magnitude_ratio"]
    run(monitored(2000, (1, 1, 4)), "--on", "size", "--min-ndcg", 0.5)
    run(monitored(2000, (1, 1, 4)), "--on", "size", "--min-ndcg", 0.9, code=1)


@pytest.mark.parametrize(
    ("scale", "kind"), [(10, "size"), ((1, 1, 0.5), "feature"), ((1.22, 0.83, 0.83), "shares")]
)
def test_check_fails_on_the_findings_that_it_is_told_to(run, scale, kind):
    line = monitored(20_000, scale)
    others = ",".join({"size", "feature", "direction", "shares"} - {kind})
    assert "FAIL  new" in run(line, "--on", kind, code=1).stdout
    run(line, "--on", "any", code=1)
    spared = run(line, "--on", others).stdout
    assert f"[--on {kind}]" in spared
    assert "Passed" not in spared
    assert "--on takes any" in run(line, "--on", "sizes", code=2).stderr


def test_check_fails_a_crisis_and_a_dead_model(run):
    for factor in (10, 0):
        (found,) = judged(run, monitored(2000, factor), code=1)["findings"]
        assert (found["kind"], found["change"]) == ("size", pytest.approx(factor, rel=0.05))
    run(monitored(2000, 0).replace("baseline old", "baseline new"), code=1)


def test_check_never_passes_what_it_could_not_test(run):
    run(monitored(2), "--on", "any", code=3)
    outcome = json.loads(run(monitored(2), "--format", "json", code=3).stdout)
    assert not outcome["passed"]
    assert not outcome["regimes"][0]["tested"]
    run(monitored(2), "--allow-untested")


def test_check_can_judge_the_last_regime_alone(run):
    DATA.with_columns(
        r=pl.when(pl.int_range(1800) >= 1650).then(pl.lit("after")).otherwise("r")
    ).with_columns(c=pl.when(r="after").then(pl.col("c") / 6).otherwise("c")).write_parquet(
        "later.parquet"
    )
    line = "check later.parquet --regime r --on any --baseline calm --baseline boom"
    run(line, code=1)
    assert judged(run, line, "--latest")["regime"] == "after"
    assert "nothing to judge" in run(line, "--baseline", "after", "--latest", code=2).stderr


def test_the_latest_period_is_the_newest_whatever_the_order_of_rows(run):
    values = np.random.default_rng(0).normal(size=(1500, 2))
    values[:500] *= 3
    month = np.repeat(["Feb 2025", "Jan 2025", "Dec 2024"], 500)
    pl.DataFrame(values).with_columns(r=month).write_parquet("rows.parquet")
    line = "check rows.parquet --regime r --on size --latest --baseline"
    assert "FAIL  Feb 2025" in run(line, "Dec 2024", code=1).stdout


def test_check_exits_2_on_broken_input(run):
    line = monitored(20)
    Path("rows.parquet").write_bytes(Path("rows.parquet").read_bytes()[:-9])
    assert "Cannot read 'rows.parquet'" in run(line, code=2).stderr


@pytest.mark.parametrize("command", ["sizes", "importance"])
@pytest.mark.parametrize("first", ["a.parquet", "stored.parquet"])
@pytest.mark.parametrize(("typed", "text"), [(True, "TRUE"), (1.0, "1"), (1, "1.0")])
def test_a_label_is_one_regime_in_every_format(run, command, first, typed, text):
    pl.DataFrame({"r": typed, "x": [1.0, 2.0]}).write_parquet("a.parquet")
    pl.DataFrame({"r": text, "x": [3.5, 5.5]}).write_csv("b.csv")
    run("summarize a.parquet --regime r -o stored.parquet")
    found = table(run(f"{command} {first} b.csv --regime r --disjoint --format csv"))
    column, expected = {"sizes": ("n_observations", 4), "importance": ("importance", 3)}[command]
    assert found[column].to_list() == [expected]


def test_labels_that_look_alike_across_files_are_questioned(run):
    for name, label in {"a": "Calm", "b": "calm", "c": "1.1", "d": "1.10"}.items():
        pl.DataFrame({"r": label, "x": [1.5, 2.5]}).write_csv(f"{name}.csv")
    assert "'Calm', 'calm' differ only" in run("sizes a.csv b.csv --regime r", code=2).stderr
    assert len(table(run("sizes a.csv b.csv --regime r --keep-case --format csv"))) == 2
    assert "the same number" in run("sizes c.csv d.csv --regime r", code=2).stderr
    assert len(table(run("sizes c.csv d.csv --regime r --keep-case --format csv"))) == 2


@pytest.mark.parametrize("kind", [pl.Int64, pl.String])
def test_cluster_ids_mean_the_same_in_every_format(run, kind):
    rows = series().drop("t").with_columns(id=(pl.int_range(pl.len()) % 700).cast(kind))
    rl.summarize(rows[:900], regime="r", cluster="id").to_frame().write_parquet("old.parquet")
    rows[900:].write_csv("new.csv")
    found = table(run("importance old.parquet new.csv --regime r --cluster id --format csv"))
    expected = rl.summarize(rows, regime="r", cluster="id").importance()
    assert found["share_high"].to_list() == pytest.approx(expected["share_high"].to_list())


@pytest.mark.parametrize("flag", ["--regime r", "--cluster c", "--missing zero", "--prefix s"])
def test_a_flag_that_a_stored_summary_cannot_obey_is_refused(run, flag):
    rl.summarize(series(), regime="r", time="t").to_frame().write_parquet("stored.parquet")
    assert f"{flag.split()[0]} cannot apply" in run(f"sizes stored.parquet {flag}", code=2).stderr


def test_stored_summaries_stand_for_their_rows(run):
    for name, part in (("1", DATA[:700]), ("2", DATA[700:1600]), ("3", DATA[1600:])):
        part.write_csv(f"{name}.csv")
        run(f"summarize {name}.csv --regime r -o day{name}.parquet")
    pl.read_parquet("day2.parquet").write_csv("exported.csv")
    for files in ("day*.parquet", "day1.parquet exported.csv 3.csv --regime r"):
        assert_same(table(run(f"changes {files} --format csv")), SUMMARY.changes())
    run("check day*.parquet --baseline calm", code=1)
    assert "--features cannot apply" in run("importance day1.parquet --features a", code=2).stderr


def test_a_label_merges_whether_it_was_a_number_or_text(run):
    DATA[:900].with_columns(r=2024).write_parquet("a.parquet")
    DATA[900:].with_columns(r=2024).write_csv("b.csv")
    run("summarize a.parquet --regime r -o stored.parquet")
    assert table(run("sizes stored.parquet b.csv --regime r --disjoint --format csv")).rows() == [
        (2024, 1800, False)
    ]


def test_a_terminal_shows_progress(run):
    screen, terminal = pty.openpty()
    line = [sys.executable, "-m", "regimelens", "sizes", "shap.parquet", "--regime", "r"]
    done = subprocess.run(
        line, stderr=terminal, stdout=subprocess.PIPE, env=os.environ | {"TERM": "xterm"}
    )
    shown = os.read(screen, 65536)
    os.close(screen), os.close(terminal)
    assert b"Scanning" in shown
    assert b"calm" in done.stdout


def test_the_report_command_writes_its_tables_and_spares_its_input(run):
    assert run("report shap.parquet --regime r -o out.html --tables csv").stdout == "out.html\n"
    assert "shap.parquet" in Path("out.html").read_text(encoding="utf-8")
    assert_same(pl.read_csv("csv/changes.csv"), SUMMARY.changes())
    DATA.write_csv("changes.csv")
    assert "is an input" in run("report changes.csv --regime r -o x --tables .", code=2).stderr


def test_the_demo_fits_a_screen_and_its_report_tells_the_same_story(run):
    printed, report = run("demo").stdout.split("Report: ")
    assert len(printed.splitlines()) <= 24
    story = "The average prediction rose from 10.4 to 16.3 minutes. Largest steps: temperature"
    assert story in printed.replace("`", "")
    assert story in words(first_screen(html_of(Path(report.strip()))))
    assert "flight delays" in Path(report.strip()).read_text(encoding="utf-8")
