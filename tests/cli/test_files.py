"""A file as people save it gives the clean result, or a message that names the cause."""

import csv
import gzip
import io
import json
import subprocess
import sys
import warnings
from datetime import datetime, timedelta, timezone
from pathlib import Path

import duckdb
import numpy as np
import openpyxl
import polars as pl
import pytest

import regimelens as rl
from regimelens._files import readers
from regimelens._files.options import ReadOptions
from tests.support import assert_same

_rng = np.random.default_rng(0)
DATA = pl.DataFrame(
    {
        "day": [datetime(2024, 1, 1) + timedelta(days=n) for n in range(40)],
        "market regime": ["calme été"] * 22 + ["crisis"] * 18,
        "rate": (_rng.normal(size=40) * 3000).round(2),
        "size": _rng.normal(size=40).round(12),
    }
)
EXPECTED = rl.summarize(DATA, regime="market regime", time="day").importance()


def text(separator=",", day="%Y-%m-%d", number=str, header=DATA.columns, **dialect):
    out = io.StringIO()
    lines = [(f"{t:{day}}", r, number(x), number(y)) for t, r, x, y in DATA.rows()]
    csv.writer(out, delimiter=separator, lineterminator="\n", **dialect).writerows([header, *lines])
    return out.getvalue()


def european(x):
    return f"{x:,}".translate(str.maketrans(",.", ".,"))


CLEAN = text()
LINES = CLEAN.splitlines(keepends=True)


def with_row(row, line):
    return "".join([*LINES[: row - 1], line + "\n", *LINES[row - 1 :]])


def save(content, name="shap.csv"):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return name


def gives_the_clean_result(run, *arguments, **options):
    result = run("importance --format json --regime", "market regime", *arguments, **options)
    found = pl.DataFrame(json.loads(result.stdout)).with_columns(
        pl.col("feature").str.to_lowercase()
    )
    assert_same(found.select(EXPECTED.columns), EXPECTED)


def days_in(run, *cells, code=0):
    name = save("t,x\n" + "".join(f'"{cell}",1.5\n' for cell in cells))
    result = run("sizes --every 1d --format json", name, code=code)
    return result.stderr if code else [line["regime"] for line in json.loads(result.stdout)]


RESAVED = {
    "clean": CLEAN,
    "BOM": CLEAN.encode("utf-8-sig"),
    "UTF-16": text("\t").encode("utf-16"),
    "gzip": gzip.compress(CLEAN.encode()),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "pipes": text("|"),
    "decimal commas": text(";", number=lambda x: str(x).replace(".", ",")),
    "quoted decimal commas": text(number=lambda x: str(x).replace(".", ",")),
    "thousands points": text(";", number=european),
    "thousands commas": text(number="{:,}".format),
    "typographic minus": text(number=lambda x: str(x).replace("-", "−")),
    "all quoted": text(quoting=csv.QUOTE_ALL),
    "title": "SHAP values, by regime\n\n" + CLEAN,
    "padded title": "SHAP values,,,\nmarket regime,all,,\n,,,\n" + CLEAN,
    "sep line": "sep=;\n" + text(";"),
    "empty rows": with_row(5, "\n,,,\n   ") + "\n,,,\n",
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator below the header": LINES[0] + "".join(LINES[1:]).replace("\n", ",\n"),
    "spaces": CLEAN.replace(",", " , "),
    "spaces before quotes": text(quoting=csv.QUOTE_ALL).replace(",", ", "),
    "header case": text(header=["DAY", "Market_Regime", "Rate", "SIZE"]),
    "pandas index": DATA.to_pandas().to_csv(),
    "notes": DATA.with_columns(
        note=pl.when(pl.col("size") > 1).then(pl.lit('a,\n"b"'))
    ).write_csv(),
    **{
        spelling: text(day=spelling)
        for spelling in (
            *("%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%Y/%m/%d", "%d %b %Y", "%B %d, %Y", "%d-%b-%y"),
            *("%Y-%m-%dT%H:%M:%S.%fZ", "%m/%d/%Y %I:%M %p", "%Y-%m-%d %H:%M:%S UTC"),
        )
    },
}


@pytest.mark.parametrize("how", RESAVED)
def test_ordinary_resavings_give_the_clean_result(run, how):
    gives_the_clean_result(run, save(RESAVED[how]))


def test_utc_offsets_are_applied(run):
    zones = [timezone(timedelta(minutes=minutes)) for minutes in (330, -480)] * 20
    moments = DATA["day"].dt.replace_time_zone("UTC")
    days = [t.astimezone(zone).isoformat() for t, zone in zip(moments, zones, strict=True)]
    gives_the_clean_result(run, save(DATA.with_columns(day=pl.Series(days)).write_csv()))


@pytest.mark.parametrize(
    ("cell", "day"),
    [
        ("2024-03-04T05:29+05:30", "2024-03-03"),
        ("2024-03-04T05:30+0530", "2024-03-04"),
        ("2024-03-04 15:59:59.5-08", "2024-03-04"),
        ("2024-03-04 4:00 PM -08:00", "2024-03-05"),
        ("2024-03-04 23:59:59 UTC", "2024-03-04"),
    ],
)
def test_a_utc_offset_can_move_the_day(run, cell, day):
    assert days_in(run, cell) == [day]


REFUSED = {
    "short row": (with_row(7, "2024-01-06,crisis,1.5"), "Row 7 of 'shap.csv' is ragged"),
    "long row": (with_row(7, "2024-01-06,crisis,1,5,2.5"), "Row 7 of 'shap.csv' is ragged"),
    "late long row": (CLEAN + "".join(LINES[1:]) * 60 + "2024-01-06,a,1,2,,,5\n", "Row 2442 "),
    "damaged": (with_row(9, "2024-01-06,crisis,#DIV/0!,1"), "'rate'.*first '#DIV/0!' in row 9"),
    "one decimal comma": (with_row(9, '2024-01-06,crisis,"1,234",1'), "'1,234' in row 9"),
    "brackets": (text(number=lambda x: f"({abs(x)})"), "40 damaged numbers"),
    "units": (with_row(2, ",,MW,MW"), "row 2.*units"),
    "missing": (
        with_row(9, "2024-01-06,crisis,NA,"),
        r"'rate' \(1\), 'size' \(1\).*--missing drop",
    ),
    "totals": (CLEAN + "Total,,1.5,2.5\n", "Row 42 .* totals row"),
    "bare totals": (CLEAN + f"2024-03-01,all,{DATA['rate'].sum()},{DATA['size'].sum()}", "totals"),
    "case twins": (
        with_row(3, "2024-01-06,Crisis,1,2"),
        r"'Crisis' \(row 3\) and 'crisis' \(row 25\)",
    ),
    "ambiguous dates": (
        "".join(text(day="%d/%m/%Y").splitlines(True)[:12]),
        "ambiguous: '02/01/2024'",
    ),
    "impossible date": (with_row(30, "2024-02-30,crisis,1,2"), "'2024-02-30' in column 'day'"),
    "serial dates": ("left,market regime,x\n45292,a,1.5\n45293,a,2.5\n", "'left' would be ranked"),
    "ambiguous commas": ("market regime;x\na;1,234\na;2,345\n", "--decimal"),
    "duplicate header": (text(header=["day", "market regime", "x", "x"]), "Duplicate column names"),
    "unknown column": (text(header="abcd"), "The columns are: 'a', 'b', 'c', 'd'"),
    "Unicode twins": (with_row(3, "2024-01-06,\uff43alme été,1,2"), "Unicode form"),
    "JSON twins": ('{"market regime": "a"}\n{"market regime": "A "}', r"'A ' \(row 2\)"),
    "NaN in JSON": ('{"x": 1}\n{"x": NaN}', "Line 2 .* NaN is not JSON"),
    "comment in JSON": ('{"x": 1}\n# more\n{"x": 2}', "Line 2 .* begins '# more'"),
    "comment above JSON": ('// from v2\n{"x": 1}', "Line 1 .* begins '// from v2'"),
    "number in JSON": ('{"x": 1}\n2\n', "Line 2 .* not within braces"),
    "cut JSON array": ('[{"x": 1},\n{"x": 2}', "is not JSON: .* line 2"),
    "subtotals": (with_row(24, "2024-01-22,calme été Total,1.5,2.5"), "Row 24 .* totals row"),
    "averages": (
        CLEAN + f"2024-03-01,Average,{DATA['rate'].mean():.0f},{DATA['size'].mean():.2f}",
        "Row 42 .* totals row",
    ),
    "header only": (LINES[0], "has no rows"),
    "empty": ("", "has no rows"),
    "binary": (bytes(range(256)), "--encoding"),
    "cut gzip": (gzip.compress(CLEAN.encode())[:-20], "Cannot read 'shap.csv'"),
    "cut Parquet": (b"PAR1" + bytes(50), "Cannot read 'shap.csv'"),
}


@pytest.mark.parametrize("how", REFUSED)
def test_what_is_ambiguous_or_damaged_is_named(run, how):
    content, message = REFUSED[how]
    result = run("importance --regime", "market regime", save(content), code=2)
    assert (
        pl.Series([result.stderr.splitlines()[-1]]).str.contains(f"^Error: .*{message}").item()
    ), result.stderr
    assert result.stdout == ""


def test_a_flag_settles_each_ambiguity(run):
    def rows(case, *flags):
        printed = run(
            "importance --format csv --regime", "market regime", save(REFUSED[case][0]), *flags
        )
        return pl.read_csv(printed.stdout.encode()).select("regime", "importance").rows()

    assert rows("ambiguous commas", "--decimal", ",") == [("a", pytest.approx(1.7895))]
    assert rows("ambiguous commas", "--decimal", ".") == [("a", 1789.5)]
    assert rows("serial dates", "--time", "left") == [("a", 2)]
    for spelling, months in (("%d/%m/%Y", 1), ("%m/%d/%Y", 11)):
        name = save(REFUSED["ambiguous dates"][0])
        printed = run("sizes --every 1mo --format json --date-format", spelling, name)
        assert len(json.loads(printed.stdout)) == months
    assert len(rows("ambiguous dates", "--date-format", "%d/%m/%Y")) == 2
    twins = rows("case twins", "--keep-case")
    assert len(twins) == 6
    assert {row for row in twins if row[0] == "Crisis"} == {("Crisis", 1), ("Crisis", 2)}
    assert rows("damaged", "--exclude", "rate") == [
        ("calme été", pytest.approx(DATA["size"][:22].abs().mean())),
        ("crisis", pytest.approx((DATA["size"][22:].abs().sum() + 1) / 19)),
    ]


@pytest.mark.parametrize("label", ["above average", "average", "lump sum", "mean"])
def test_a_regime_of_one_row_is_no_totals_row(run, label):
    name = save(CLEAN + f"2024-03-01,{label},1.5,2.5\n")
    found = json.loads(run("sizes --format json --regime", "market regime", name).stdout)
    assert (found[-1]["regime"], found[-1]["n_observations"]) == (label, 1)


def test_a_column_without_values_is_not_left_out_in_silence(run):
    said = run("importance --regime r", save("r,x,y\na,1.5,\na,2.5,\n")).stderr
    assert "Warning: Column 'y' of 'shap.csv' is empty" in said


def test_labels_stay_as_typed(run):
    labels = ["007", "7", "1.10", "1.1", "NA", "null", "yes", "true"]
    name = save("r,0,1\n" + "".join(f"{label},1.5,2.5\n" for label in labels))
    assert [
        line["regime"] for line in json.loads(run("sizes --regime r --format json", name).stdout)
    ] == labels
    assert "Features (2): '0', '1'" in run("importance --regime r", name).stderr


@pytest.mark.parametrize(("head", "line"), [("r,x\n", "%s,1.5\n"), ("", '{"r": "%s", "x": 1.5}\n')])
def test_an_accent_is_the_same_however_it_is_encoded(run, head, line):
    name = save(head + line % "été" + line % "e\u0301te\u0301")
    (found,) = json.loads(run("sizes --regime r --format json", name).stdout)
    assert (found["regime"], found["n_observations"]) == ("été", 2)


def test_a_fraction_after_many_zeros_is_read(run):
    name = save("r,x,y\n" + "a,0,\n" * 60_000 + "a,0.4,2.0\n")
    found = json.loads(run("importance --regime r --format json --missing zero", name).stdout)
    assert [line["importance"] for line in found] == [0.4 / 60_001, 2 / 60_001]


@pytest.mark.parametrize(
    ("label", "encoding"), [("Łódź", "cp1250"), ("кризис", "cp1251"), ("été", "cp1252")]
)
@pytest.mark.parametrize(
    "content",
    [
        "r,x\n%s,1\n",
        "r,x\n" + "calm,1.5\n" * 300_000 + "%s,1\n",
        '{"r": "%s", "x": 1}\n',
        '[{"r": "%s", "x": 1}]',
    ],
    ids=["CSV", "late in a CSV", "JSON Lines", "JSON"],
)
def test_a_code_page_is_named_and_never_guessed(run, label, encoding, content):
    line = f"sizes {save((content % label).encode(encoding))} --regime r --format json"
    assert "--encoding" in run(line, code=2).stderr
    assert json.loads(run(line, "--encoding", encoding).stdout)[-1]["regime"] == label


@pytest.mark.parametrize("label", ["café", "été", "Zürich", "5£"])
@pytest.mark.parametrize(
    ("encoding", "flags"),
    [
        ("utf-8", ""),
        ("utf-8-sig", ""),
        ("utf-16", ""),
        ("cp1252", "--encoding cp1252"),
        ("utf-16-le", "--encoding utf-16-le"),
        ("utf-16-be", "--encoding utf-16-be"),
    ],
)
def test_one_accented_label_among_many_keeps_its_letters(run, label, encoding, flags):
    name = save(("r,x\n" + "calm,1.5\n" * 300 + f"{label},2.5\n").encode(encoding))
    found = json.loads(run(f"sizes {name} --regime r --format json {flags}").stdout)
    assert {line["regime"]: line["n_observations"] for line in found} == {"calm": 300, label: 1}


@pytest.mark.parametrize("label", ["é", "ß", "€", "½", "č", "→", "春", "😀", "Ω"])
def test_a_tiny_file_in_utf8_is_not_taken_for_another_encoding(run, label):
    assert label in run("sizes --regime r", save(f"r,x\n{label},1")).stdout


@pytest.mark.parametrize("label", ["calm", "café"])
def test_utf16_without_a_mark_asks_for_its_encoding(run, label):
    name = save(f"r,x\n{label},1.5\n".encode("utf-16-le"))
    assert "give its --encoding" in run("sizes --regime r", name, code=2).stderr


@pytest.mark.parametrize("year", ["1972", "72"])
@pytest.mark.parametrize(
    "cells",
    [
        ("04/03/{}", "25/11/{}"),
        ("3/4/{}", "11/25/{}"),
        ("04-03-{}", "25-11-{}"),
        ("03-04-{}", "11-25-{}"),
        ("4.3.{}", "25.11.{}"),
        ("4 Mar {}", "25 Nov {}"),
        ("4 March {}", "25 November {}"),
        ("04-Mar-{}", "25-Nov-{}"),
        ("04MAR{}", "25NOV{}"),
        ("Mar 4, {}", "Nov 25, {}"),
        ("March 4, {}", "November 25, {}"),
        ("Mar 04 {}", "Nov 25 {}"),
    ],
    ids=str,
)
def test_dates_that_end_in_the_year(run, cells, year):
    assert days_in(run, *(cell.format(year) for cell in cells)) == ["1972-03-04", "1972-11-25"]


@pytest.mark.parametrize(
    ("cell", "day"),
    [
        ("2024-03-04", "2024-03-04"),
        ("2024/3/4", "2024-03-04"),
        ("2024.03.04", "2024-03-04"),
        ("2024-03", "2024-03-01"),
        ("04.03.2024", "2024-03-04"),
        ("04-Mar-68", "2068-03-04"),
        ("04-Mar-69", "1969-03-04"),
    ],
)
def test_one_date_can_settle_its_own_spelling(run, cell, day):
    assert days_in(run, cell) == [day]


@pytest.mark.parametrize("odd", ["01/14/24", "32/01/24", "2024-02-01"])
def test_a_date_is_not_reordered_to_make_it_fit(run, odd):
    assert f"Cannot read {odd!r}" in days_in(run, "13/01/24", "14/01/24", odd, code=2)


@pytest.mark.parametrize(
    "cells", [["24-01-15"], ["24-01-15", "24-01-16"], ["24/01/15", "24/01/16"]]
)
def test_a_year_of_two_digits_may_come_first(run, cells):
    assert "may be 2015-01-24 or 2024-01-15" in days_in(run, *cells, code=2)
    spelling = cells[0][2].join(["%y", "%m", "%d"])
    assert "2024-01-15" in run("sizes shap.csv --every 1d --date-format", spelling).stdout


def test_days_that_follow_each_other_show_that_the_year_comes_last(run):
    assert days_in(run, "15/01/24", "16/01/24") == ["2024-01-15", "2024-01-16"]
    assert days_in(run, "31.01.23", "31.01.24") == ["2023-01-31", "2024-01-31"]


def test_with_hyphens_no_custom_says_where_the_year_is(run):
    assert "or 2015-01-24" in days_in(run, "15-01-24", "16-01-24", code=2)
    assert "2024-01-16" in run("sizes shap.csv --every 1d --date-format %d-%m-%y").stdout


@pytest.mark.parametrize("cell", ["May", "Jan 2024", "1.2.3", "T1"])
def test_text_that_resembles_a_date_is_no_rival_for_time(run, cell):
    name = save(f"day,note,r,x\n2024-01-01,{cell},a,1.5\n2024-01-02,{cell},a,2.5\n")
    assert "Time: 'day', the only date column" in run("importance --regime r", name).stderr


def test_a_long_cell_is_read_and_the_csv_modules_limit_stays_as_it_was(run):
    name = save(f"r,x,note\na,1.5,{'z' * 200_000}\na,2.5,\n")
    (found,) = json.loads(run("importance --regime r --format json", name).stdout)
    assert found["importance"] == 2
    script = """
import csv, pathlib
from regimelens._files import options, readers
readers.read(pathlib.Path("shap.csv"), options.ReadOptions(pathlib.Path()), 1)
print(csv.field_size_limit())
"""
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True)
    assert int(printed.stdout) == 131_072


def write_workbook(name):
    book = openpyxl.Workbook()
    for row in [["SHAP values"], [], DATA.columns, *DATA.rows()]:
        book.active.append(row)
    book.create_sheet("Empty")
    book.save(name)


def write_database(name):
    with duckdb.connect(name) as con:
        con.from_arrow(DATA.to_arrow()).create("my table")


def write_parts(name):
    Path(name).mkdir()
    DATA[:10].write_csv(f"{name}/a.csv", separator=";")
    DATA[10:].select(DATA.columns[::-1]).rename(str.upper).write_csv(f"{name}/b.CSV")
    Path(name, "_SUCCESS").touch()


WRITERS = {
    "Parquet": DATA.write_parquet,
    "Hive": lambda name: DATA.with_columns(year=2024).write_parquet(
        name, partition_by=["year", "market regime"]
    ),
    "JSON Lines": DATA.write_ndjson,
    "JSON": DATA.write_json,
    "Arrow": DATA.write_ipc,
    "Arrow stream": DATA.write_ipc_stream,
    "Excel": write_workbook,
    "DuckDB": write_database,
    "folder": write_parts,
}


@pytest.mark.parametrize("kind", WRITERS)
def test_every_format_gives_the_clean_result(run, kind):
    WRITERS[kind]("my [data]")
    gives_the_clean_result(run, "my [data]")


def test_reading_a_workbook_leaves_the_warning_filters_alone(tmp_path, monkeypatch):
    write_workbook(tmp_path / "shap.xlsx")
    filters, during, load = [*warnings.filters], [], openpyxl.load_workbook

    def watched(*arguments, **options):
        during.append([*warnings.filters])
        return load(*arguments, **options)

    monkeypatch.setattr(openpyxl, "load_workbook", watched)
    readers.read(tmp_path / "shap.xlsx", ReadOptions(tmp_path), 1)
    assert during == [filters]


def test_standard_input_and_globs(run):
    gives_the_clean_result(run, "-", stdin=RESAVED["UTF-16"])
    DATA[:10].write_parquet("a.parquet")
    DATA[10:].write_parquet("b.parquet")
    gives_the_clean_result(run, "*.parquet", "a.parquet")
    DATA.drop("size").write_parquet("c.parquet")
    assert "different columns: 'size'" in run("sizes *.parquet --regime day", code=2).stderr


def test_a_database_is_left_as_it_was(run):
    write_database("shap.db")
    with duckdb.connect("shap.db") as con:
        con.execute("CREATE TABLE other AS SELECT 1")
    before = Path("shap.db").read_bytes()
    assert "--table: 'my table', 'other'" in run("sizes shap.db --regime day", code=2).stderr
    gives_the_clean_result(run, "shap.db", "--table", "my table")
    assert Path("shap.db").read_bytes() == before


def test_times_as_numbers_are_refused_whatever_their_name(run):
    Path("rows.csv").write_text("departure,r,x\n45292.25,a,1.5\n45293.5,a,2.5\n")
    line = "importance rows.csv --regime r"
    assert "saved as numbers" in run(line, code=2).stderr
    assert "saved as numbers" not in run(line, "--features", "departure,x").stderr
