"""One fixture serves a data set in every engine."""

import os
import shutil
import sys

import duckdb
import pytest
from click.testing import CliRunner
from hypothesis import HealthCheck, settings

import regimelens as rl
from regimelens._cli import main
from tests import postgres
from tests.report.pages import html_of
from tests.support import Engine, unavailable

settings.register_profile(
    "quick", derandomize=True, deadline=None, max_examples=25, suppress_health_check=HealthCheck
)
settings.load_profile("quick")

IN_PROCESS = ["pandas", "polars", "lazy", "pyarrow", "duckdb"]
# One worker runs all the Spark tests, so that one JVM starts.
ON_SPARK = pytest.param("spark", marks=pytest.mark.xdist_group("spark"))
# Java's defaults suit long jobs on many cores. These make the tests' short queries quicker.
FOR_SHORT_QUERIES = [
    "-XX:TieredStopAtLevel=1",
    "-XX:ReservedCodeCacheSize=512m",
    "-XX:+UseSerialGC",
    "-Xms1g",
]


def start_spark(master):
    if not shutil.which("java"):
        unavailable("Spark needs Java")
    from pyspark.sql import SparkSession

    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable)
    options = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.memory": "2g",
        "spark.driver.extraJavaOptions": " ".join(FOR_SHORT_QUERIES),
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.shuffle.partitions": "2",
        "spark.sql.adaptive.enabled": "false",
        # No result may depend on the session's zone.
        "spark.sql.session.timeZone": "America/Los_Angeles",
    }
    return SparkSession.builder.master(master).config(map=options).getOrCreate()


@pytest.fixture(scope="session")
def spark():
    session = start_spark("local[2]")
    yield session
    session.stop()


@pytest.fixture(scope="session")
def postgres_server():
    """The address of a throwaway server."""
    with postgres.server() as address:
        yield address


@pytest.fixture
def connection():
    with duckdb.connect(config={"threads": 2}) as con:
        con.execute("SET TimeZone = 'America/Los_Angeles'")
        yield con


def _engine(request):
    holder = {"duckdb": "connection", "spark": "spark"}.get(request.param)
    return Engine(request.param, holder and request.getfixturevalue(holder))


@pytest.fixture(params=[*IN_PROCESS, ON_SPARK])
def engine(request):
    return _engine(request)


@pytest.fixture(params=IN_PROCESS)
def quick_engine(request):
    """For tests that make so many calls that Spark would take minutes."""
    return _engine(request)


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Run the command in an empty folder, and insist on its exit code unless that is None."""
    monkeypatch.chdir(tmp_path)

    def run(line, *more, code=0, stdin=None):
        result = CliRunner().invoke(
            main, [*line.split(), *map(str, more)], stdin, catch_exceptions=False
        )
        assert code in (None, result.exit_code), result.output
        assert "Cannot process the input" not in result.stderr
        return result

    return run


@pytest.fixture
def write_page(tmp_path):
    """Write a report, and give back its HTML without the copy of Plotly."""

    def page(summary, **options):
        return html_of(rl.report(summary, tmp_path / "report.html", **options))

    return page
