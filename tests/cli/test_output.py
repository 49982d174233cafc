"""A result arrives whole and in the format that its name promises, and costs no input."""

import json
import os
import resource
import signal
import subprocess
import sys
import time
from pathlib import Path

import polars as pl
import pytest

import regimelens as rl
from tests.support import assert_same, series

ROWS = series()
IMPORTANCE = "importance rows.csv --regime r"
CHECK = "check rows.csv --regime r --baseline calm"


@pytest.fixture(autouse=True)
def files(run):
    ROWS.write_csv("rows.csv")
    ROWS.write_parquet("rows.parquet")
    Path("scratch").mkdir()


def start(line, *, room=None, **streams):
    """The command as a process, whose files may be no larger than `room`."""
    return subprocess.Popen(
        [sys.executable, "-B", "-m", "regimelens", *line.split()],
        env=os.environ | {"PYTHONUNBUFFERED": "1", "TMPDIR": str(Path("scratch").resolve())},
        preexec_fn=room and (lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))),
        text=True,
        **{"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE} | streams,
    )


def listed(folder="."):
    return sorted(path.name for path in Path(folder).iterdir())


def refusal(line, **options):
    with start(line, **options) as process:
        said = process.stderr.read()
    assert process.returncode == 2, said
    return said.splitlines()[-1]


READERS = {
    "parquet": pl.read_parquet,
    "feather": pl.read_ipc,
    "jsonl": pl.read_ndjson,
    "TSV": lambda name: pl.read_csv(name, separator="\t"),
}


@pytest.mark.parametrize("ending", READERS)
def test_the_ending_decides_the_format(run, ending):
    run(IMPORTANCE, "-o", f"out.{ending}")
    expected = rl.summarize(ROWS, regime="r", time="t").importance()
    assert_same(READERS[ending](f"out.{ending}")[expected.columns], expected)


def test_a_verdict_can_be_a_table(run):
    run(CHECK, "-o", "out.parquet", code=1)
    found = pl.read_parquet("out.parquet").select("regime", "passed", "failures")
    assert found.rows() == [("boom", True, ""), ("crisis", False, "feature")]
    run("monitor store rows.csv --every 1w --reference 20 -o out.csv")
    assert pl.read_csv("out.csv")["status"].to_list() == ["reference"] * 11


@pytest.mark.parametrize(
    ("line", "words"),
    [
        (f"{IMPORTANCE} -o out.xlsx", "Cannot write a .xlsx file"),
        (f"{IMPORTANCE} -o out.csv.gz", "Cannot write a .gz file"),
        (f"{IMPORTANCE} --format csv -o out.parquet", "does not go with"),
        ("summarize rows.csv --regime r -o out.tsv", "as Parquet"),
        ("report rows.csv --regime r -o out.pdf", "as HTML"),
        ("monitor store rows.csv --every 1d --reference 20 -o out --report out", "are one file"),
        ("explain rows.csv --model m.txt --background *.parquet -o rows.parquet", "is an input"),
    ],
)
def test_a_path_that_cannot_keep_its_promise_is_refused(run, line, words):
    assert words in run(line, code=2).stderr
    assert listed() == ["rows.csv", "rows.parquet", "scratch"]


def test_a_redirected_input_is_not_written_to():
    before = Path("rows.csv").read_bytes()
    with Path("rows.csv").open() as rows:
        assert "is an input" in refusal("importance - --regime r -o rows.csv", stdin=rows)
    with Path("rows.csv").open("a") as rows:
        assert "is an input" in refusal(IMPORTANCE, stdout=rows)
    assert Path("rows.csv").read_bytes() == before


def test_output_that_a_full_disk_cuts_short_is_a_failure():
    line = "importance rows.parquet --regime r"
    with Path("out").open("w") as out:
        assert "Cannot write to standard output" in refusal(line, stdout=out, room=100)
    assert "Cannot write 'out.parquet': File too large" in refusal(
        f"{line} -o out.parquet", room=100
    )
    assert listed() == ["out", "rows.csv", "rows.parquet", "scratch"]


def test_a_full_temporary_folder_is_named():
    said = refusal(IMPORTANCE, room=1000)
    assert f"temporary folder {str(Path('scratch').resolve())!r}" in said
    assert not listed("scratch")


@pytest.mark.parametrize(("flags", "code"), [("--on size", 0), ("", 1)])
def test_a_check_whose_reader_has_gone_still_gives_its_verdict(flags, code):
    reader, writer = os.pipe()
    os.close(reader)
    with start(f"{CHECK} {flags}", stdout=writer, stderr=writer) as process:
        os.close(writer)
    assert process.returncode == code


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGHUP])
def test_a_job_that_is_stopped_leaves_no_copy(stop):
    if signal.getsignal(stop) == signal.SIG_IGN:
        stop = signal.SIGTERM
    with start("importance rows.csv - --regime r", stdin=subprocess.PIPE) as process:
        # It has copied the first file, and waits for the second.
        while not any(Path("scratch").glob("*/2.*")):
            assert process.poll() is None
            time.sleep(0.02)
        process.send_signal(stop)
        assert process.wait() == 128 + stop
    assert not listed("scratch")


def test_a_command_leaves_the_process_as_it_was(run):
    before = signal.getsignal(signal.SIGTERM)
    assert len(json.loads(run(IMPORTANCE, "--format", "json").stdout)) == 12
    assert signal.getsignal(signal.SIGTERM) is before
