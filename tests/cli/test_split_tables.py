"""However a table is split into files, it gives its own result or a refusal that says where."""

import json
from datetime import date, datetime, timedelta
from random import Random

import numpy as np
import polars as pl
import pytest

import regimelens as rl
from tests.support import assert_same

ROWS = 90
ISO, SPACED = "%Y-%m-%dT%H:%M:%S%.6f", "%Y-%m-%d %H:%M:%S"
cell = pl.nth(0)


def cast(*dtypes):
    return [cell.cast(dtype) for dtype in dtypes]


def spelt(*spellings):
    return [cell.dt.strftime(spelling) for spelling in spellings]


# For each kind of label, three values and the other ways in which a file may hold them.
LABELS = {
    "text": (["calm", "été", "007"], cast(pl.Categorical, pl.Enum(["été", "007", "calm"]))),
    "integer": ([7, 2024, -1], cast(pl.Int16, pl.Float64, pl.String, pl.Decimal(9, 0))),
    "float": ([0.1, 2.0, 1.5], [*cast(pl.Float32, pl.Decimal(9, 2)), cell.cast(pl.String) + "0"]),
    "truth": ([True, False, True], [cell.cast(pl.Int8), cell.cast(pl.String).str.to_uppercase()]),
    "date": (
        [date(2024, 1, 13), date(2024, 2, 14), date(2024, 3, 15)],
        [*cast(pl.Datetime("ms")), *spelt("%d/%m/%Y", "%b %d, %Y")],
    ),
    "timestamp": (
        [datetime(2024, 1, 13, hour) for hour in (0, 8, 16)],
        [*cast(pl.Datetime("ms"), pl.Datetime("ns")), *spelt(ISO, SPACED)],
    ),
}
FORMS = {
    "at": [*cast(pl.Datetime("ms"), pl.Datetime("ns")), *spelt(SPACED, "%d.%m.%Y %H:%M")],
    "id": cast(pl.UInt8, pl.Float64, pl.String),
    "loan size": cast(pl.Float32, pl.Decimal(12, 3)),
    "count": cast(pl.Int32, pl.Float32),
    "note": [*cast(pl.Categorical), pl.repeat(None, pl.len())],
}
WRITERS = {
    "parquet": pl.DataFrame.write_parquet,
    "arrow": pl.DataFrame.write_ipc,
    "csv": pl.DataFrame.write_csv,
    "tsv": lambda rows, name: rows.write_csv(name, separator="\t"),
    "jsonl": lambda rows, name: rows.cast({pl.selectors.decimal(): float}).write_ndjson(name),
}
FAULTS = {
    "count": lambda rows: rows.drop("count"),
    "COUNT": lambda rows: rows.with_columns(COUNT=100.5),
    "loan size": lambda rows: rows.with_columns(pl.lit("high").alias("loan size")),
    "at": lambda rows: rows.with_columns(
        at=pl.lit(datetime(2024, 1, 20)).dt.replace_time_zone("UTC")
    ),
}


def whole_table(seed, labels):
    rng = np.random.default_rng(seed)
    return pl.DataFrame(
        {
            "r": [labels[row % 3] for row in range(ROWS)],
            "at": [datetime(2024, 1, 13) + timedelta(hours=5 * row) for row in range(ROWS)],
            "id": rng.integers(0, 30, ROWS),
            # Eighths, which every type holds exactly.
            "loan size": rng.integers(-999, 999, ROWS) / 8,
            "count": rng.integers(-9, 9, ROWS).astype(float),
            "note": "seen",
        }
    )


def save_in_parts(whole, forms, random, fault):
    """Returns the files' names, and that of the one with the fault."""
    ends = [0, *sorted(random.sample(range(5, ROWS - 5, 5), random.randint(1, 3))), ROWS]
    names = [f"part{n}.{random.choice([*WRITERS])}" for n in range(len(ends) - 1)]
    faulty = random.choice(names)
    for name, start, end in zip(names, ends, ends[1:], strict=False):
        rows = pl.DataFrame(
            column.to_frame()
            .select(random.choice([cell, *forms[column.name]]).alias(column.name))
            .to_series()
            for column in whole[start:end]
        )
        if not start:
            # A column without a value in any file would be a feature that is missing.
            rows = rows.with_columns(note=pl.lit("seen"))
        if fault and name == faulty:
            rows = FAULTS[fault](rows)
        elif not fault:
            rows = rows.rename(random.choice([str, str.upper, lambda x: x.replace(" ", "_")]))
        WRITERS[name.partition(".")[2]](rows.select(random.sample(rows.columns, rows.width)), name)
    return random.sample(names, len(names)), faulty


def has_text_labels(name):
    read = {"parquet": pl.read_parquet, "arrow": pl.read_ipc, "jsonl": pl.read_ndjson}.get(
        name.partition(".")[2]
    )
    return read is None or read(name).select("^[rR]$").dtypes == [pl.String]


def by_size(table):
    """Labels may be spelt as any of the files does, so regimes are known by their numbers."""
    table = table.with_columns(pl.col("feature").str.to_lowercase().str.replace("_", " "))
    return table.with_columns(regime=pl.col("importance").sum().over("regime").round(6))


@pytest.mark.parametrize("seed", range(36))
def test_a_split_table_gives_the_result_of_the_whole(run, seed):
    labels, forms = [*LABELS.values()][seed % len(LABELS)]
    whole = whole_table(seed, labels)
    files, _ = save_in_parts(whole, FORMS | {"r": forms}, Random(seed), None)
    line = "importance --regime r --time at --cluster id --confirm count --format json"
    said = run(line, *files, code=None)
    if said.exit_code:
        # With no file to say that 0.1 and 0.10 are numbers, they may be two versions.
        assert "are the same number" in said.stderr
        assert all(map(has_text_labels, files))
        return
    expected = rl.summarize(whole, regime="r", time="at", cluster="id").importance()
    found = pl.DataFrame(json.loads(said.stdout)).select(expected.columns)
    assert_same(by_size(found), by_size(expected))


@pytest.mark.parametrize("seed", range(12))
def test_a_file_that_disagrees_is_named_with_its_column(run, seed):
    labels, forms = [*LABELS.values()][seed % len(LABELS)]
    column = [*FAULTS][seed % len(FAULTS)]
    files, faulty = save_in_parts(
        whole_table(seed, labels), FORMS | {"r": forms}, Random(seed), column
    )
    said = run("importance --regime r --time at --cluster id", *files, code=2).stderr.splitlines()[
        -1
    ]
    assert repr(faulty) in said
    assert repr(column) in said
