"""`by` in a database."""

import polars as pl
import pytest

import regimelens as rl
from tests.engines.test_segments import OPTIONS, TYPED, TYPED_OPTIONS, check, check_typed, rows


def test_the_whole_and_each_segment_are_as_if_scanned_alone(real_db):
    frame = rows(240)
    check(real_db.summarize(real_db.store(frame), by=["area", "tier"], **OPTIONS), frame, **OPTIONS)


def test_the_template(quick_db):
    lines = quick_db.run("summary", quick_db.store(rows()), by=["area", "tier"], **OPTIONS)
    check(rl.Summary.from_frame(lines), rows(), **OPTIONS)


def test_levels_are_spelt_alike_everywhere(quick_db):
    check_typed(quick_db.summarize(quick_db.store(TYPED), **TYPED_OPTIONS))


def test_a_long_table_whose_absent_values_are_zero(quick_db):
    lines = pl.DataFrame(
        {"r": "r", "id": [1, 2, 3], "area": ["a", "a", None], "f": [*"xzx"], "v": [2.0, 4, 6]}
    )
    layout = rl.layouts.long(feature="f", value="v", row="id")
    summary = quick_db.summarize(quick_db.store(lines), features=layout, by="area", missing="zero")
    found = [summary.segment(area=x).importance()["importance"].to_list() for x in ("a", None)]
    assert found == [[1, 2], [6, 0]]


def test_an_id_is_refused_as_such(quick_db):
    table = quick_db.store(rows(1200).with_columns(customer=pl.int_range(1200)))
    with pytest.raises(rl.RegimelensError, match="looks like an id"):
        quick_db.summarize(table, by="customer")
