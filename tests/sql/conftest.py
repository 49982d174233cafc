"""One fixture serves tables in every dialect, on engines that run here."""

import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest

from tests.conftest import ON_SPARK
from tests.sql import warehouses
from tests.support import unavailable

# Compiling ZetaSQL takes a while, so one worker runs all its tests.
ON_BIGQUERY = pytest.param("bigquery", marks=pytest.mark.xdist_group("zetasql"))
# fakesnow uses a call of DuckDB's that warns.
ON_SNOWFLAKE = pytest.param(
    "snowflake", marks=pytest.mark.filterwarnings("ignore:Arrow output on a DB-API result")
)


@pytest.fixture(scope="session")
def postgres_server():
    """The address of a throwaway server."""
    on_path = filter(None, [shutil.which("initdb")])
    found = [*map(Path, on_path), *sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))]
    if not found:
        unavailable("PostgreSQL is not installed")
    user = "postgres" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def run(program, *arguments):
            command = [found[-1].resolve().with_name(program), "-D", "data", *arguments]
            subprocess.run(command, cwd=folder, user=user, check=True, stdout=subprocess.DEVNULL)

        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        run("initdb", "-U", "owner", "-A", "trust", "-E", "UTF8", "--locale=C", "--no-sync")
        settings = f"-h 127.0.0.1 -p {port} -k '' -F -c timezone=America/Los_Angeles"
        run("pg_ctl", "-l", "log", "-o", settings, "-w", "start")
        yield {"host": "127.0.0.1", "port": port, "dbname": "postgres"}
        run("pg_ctl", "-m", "immediate", "stop")


@pytest.fixture
def postgres(postgres_server):
    import psycopg

    with psycopg.connect(**postgres_server, user="owner", autocommit=True) as con:
        yield warehouses.Postgres(con)


@pytest.fixture(scope="session")
def snowflake_connection():
    import fakesnow
    import snowflake.connector

    with fakesnow.patch(), snowflake.connector.connect(database="DB", schema="PUBLIC") as con:
        yield con


def _warehouse(request):
    get = request.getfixturevalue
    return {
        "duckdb": lambda: warehouses.DuckDB(get("connection")),
        "postgres": lambda: get("postgres"),
        "spark": lambda: warehouses.Spark(get("spark")),
        "bigquery": lambda: warehouses.BigQuery(warehouses.ZetaSQL()),
        "snowflake": lambda: warehouses.Snowflake(get("snowflake_connection")),
    }[request.param]()


@pytest.fixture(params=["duckdb", "postgres", ON_SPARK, ON_BIGQUERY, ON_SNOWFLAKE])
def db(request):
    return _warehouse(request)


@pytest.fixture(params=["duckdb", "postgres", ON_SPARK])
def real_db(request):
    return _warehouse(request)


@pytest.fixture(params=["duckdb", "postgres"])
def quick_db(request):
    """For rules that the dialects share, and that take many queries to check."""
    return _warehouse(request)
