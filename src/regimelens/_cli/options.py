"""The options that several commands share.

An option in `rows` or `model` needs no other code in this package if the library has a keyword of
the same name: `ColumnFlags` passes it on whenever it is given. If that name is among the plan's
`NUMERIC_ROLES`, its value is matched to a column first, which is then no feature.
"""

from collections.abc import Callable
from typing import Any

import click

from ..shapley._internal import METHOD_NAMES

Decorator = Callable[[Any], Any]

FRACTION = click.FloatRange(0, 1, min_open=True, max_open=True)


def _all_of(*decorators: Decorator) -> Decorator:
    def apply(command: Any) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


def _text(flag: str, metavar: str, help: str, **more: Any) -> Decorator:
    return click.option(flag, metavar=metavar, help=help, **more)


def _flag(flag: str, help: str) -> Decorator:
    return click.option(flag, is_flag=True, help=help)


rows = _all_of(
    _text(
        "--regime", "COL", "The column of regime labels. Repeat for several keys.", multiple=True
    ),
    _text("--features", "A,B", "The SHAP columns. Default: all other numeric ones.", multiple=True),
    click.option(
        "--missing",
        type=click.Choice(["raise", "drop", "zero"]),
        default="raise",
        help="Refuse missing values (default), drop their rows, or read them as 0.",
    ),
    _text("--time", "COL", "Rows close in this time may depend on each other."),
    _text("--cluster", "COL", "Rows that share these ids may depend on each other.", multiple=True),
    _flag(
        "--panel", "With periods and --cluster: rows close in time may depend on each other too."
    ),
    _text("--every", "LENGTH", "Make regimes of calendar periods: 6h, 1d, 2w, 1mo, 1q, 1y, ..."),
    _text("--period", "[LABEL=]START..END", "Make a regime of a range of time.", multiple=True),
    _text("--outside", "drop|LABEL", "What to do with rows in no period.", default="raise"),
    _text("--time-zone", "ZONE", "The zone in which periods are read."),
    _text("--by", "COL", "Segments, to say where a change lies. Repeat for more.", multiple=True),
    _text("--weight", "COL", "Row weights."),
    _text("--outcome", "COL", "The true values, empty where they are not yet known."),
    _text("--base", "COL|NUMBER", "The base value. Default: that beside the SHAP values."),
    _text("--scale", "NAME", "What the values add up to: log-odds, log, probability, or a unit."),
    _flag("--no-inputs", "Do not sum the inputs, although they are at hand."),
    _text("--group", "NAME=A,B", "Add these features within each row.", multiple=True),
    _text("--long", "FEATURE VALUE", "The table has one line per row and feature.", nargs=2),
    _text("--row", "COL", "With --long: the column that identifies a row."),
)

in_sql = _all_of(
    _text("--query", "SQL", "A SELECT to read instead of --table."),
    _text("--where", "SQL", "A condition that the database's rows must meet."),
)
model = _all_of(
    _text(
        "--model",
        "[NAME=]FILE",
        "A model to explain. FILES then hold its inputs, not SHAP values. Repeat it with names to "
        "compare versions; files of one name are fits of one version.",
        multiple=True,
    ),
    _flag("--trust-pickle", "Load a pickle or joblib --model, which runs any code that it holds."),
    click.option(
        "--missing-value",
        type=float,
        metavar="NUMBER",
        help="The missing= that an XGBoost --model was fitted with.",
    ),
    _text(
        "--categorical", "A,B", "With --model: inputs whose numbers are categories.", multiple=True
    ),
    _text("--background", "FILE", "With --model: the rows that stand in for absent features."),
    click.option(
        "--method",
        type=click.Choice(METHOD_NAMES),
        help="With --model: how its Shapley values are computed (auto).",
    ),
)
reading = _all_of(
    _text("--table", "NAME", "The table of a database, or the sheet of a workbook."),
    _text("--encoding", "NAME", "Such as cp1252. Default: UTF-8, or UTF-16 with a BOM."),
    click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark."),
    _flag("--keep-case", "Labels that differ only in case or spelling stay apart."),
)
columns = _all_of(
    rows,
    _text("--exclude", "A,B", "Columns that are not features.", multiple=True),
    _text(
        "--confirm", "A,B", "Features that look like a base value, an id or a total.", multiple=True
    ),
    _text("--prefix", "TEXT", "Features are the columns that begin with this.", default=""),
    _text("--suffix", "TEXT", "Features are the columns that end with this.", default=""),
    _flag("--no-time", "Take rows as independent although there is a date column."),
    _text("--vector", "COL", "A column of vectors, whose features --features names."),
    click.option("--bias", type=click.Choice(["first", "last"]), help="Where a vector's bias is."),
    click.option(
        "--class", "output", metavar="K|sum", help="The class of the vectors, or of the model."
    ),
    _text("--top-k", "COL", "A column of each row's top {feature, attribution} pairs."),
    _flag("--top-k-columns", "Top values are in Explanation_N_feature_name and _strength."),
    model,
    _text("--sample", "N|auto|all", "With --model: explain at most this many rows of each regime."),
    reading,
    _text("--db", "URL", "The database of --into, or without FILES of --table or --query."),
    in_sql,
    _text("--date-format", "FORMAT", "How dates are spelt, such as %d/%m/%Y."),
    _flag("--disjoint", "Rows that join a stored summary's regimes are others than its own."),
)
files = _all_of(click.argument("files", nargs=-1), columns)
into = _text("--into", "[SCHEMA.]NAME", "Write the result to this table of --db instead.")
allow_untested = _flag("--allow-untested", "Exit with 0, not 3, for what could not be judged.")
monitor = _all_of(
    _text(
        "--reference",
        "FIRST..LAST|N",
        "The ordinary periods, how many, or one such as 2024-03.",
        required=True,
    ),
    click.option(
        "--late/--replace",
        default=None,
        help="Add other rows to a period that is stored, or replace it by them.",
    ),
    _flag("--strict", "Exit with 1 unless the rows are ok, also while the reference fills."),
    allow_untested,
    click.option(
        "--horizon",
        type=click.IntRange(1),
        help="The periods over which the chance of a false alarm is counted (a year).",
    ),
    click.option(
        "--min-ratio",
        type=click.FloatRange(1),
        default=1.1,
        help="The least factor that is worth an alarm (1.1).",
    ),
    click.option("--report", "page", metavar="PATH", help="Also write an HTML page."),
)

confidence = click.option(
    "--confidence", type=FRACTION, default=0.95, help="The level of intervals and tests (0.95)."
)
tolerance = click.option(
    "--tolerance",
    type=FRACTION,
    default=0.05,
    help="The share of importance that may move without counting as a change (0.05).",
)
threshold = click.option(
    "--threshold", type=int, default=10, help="Fewer rows are a small sample (10)."
)
min_ratio = click.option(
    "--min-ratio",
    type=click.FloatRange(1),
    default=1.25,
    help="The least factor by which an importance must have moved to be a finding (1.25).",
)


def baseline(**more: Any) -> Decorator:
    """The option `--baseline`, whose labels the command gets as a list, or None."""
    return _text(
        "--baseline",
        "LABEL",
        "Compare this regime with each other one. Repeat it to pool several.",
        multiple=True,
        callback=lambda _, __, labels: list(labels) or None,
        **more,
    )


pairs = _all_of(
    baseline(),
    _flag("--consecutive", "Compare each regime with the next."),
)


def target(help: str, **more: Any) -> Decorator:
    """The option `-o`."""
    return click.option("-o", "--output", "target", metavar="PATH", help=help, **more)


def printed(*formats: str) -> Decorator:
    """The options of a command that prints its result."""
    return _all_of(
        click.option(
            "--format",
            "form",
            type=click.Choice(formats or ("table", "csv", "json")),
            help="Default: by the ending of -o, else table.",
        ),
        target("Write here instead of to standard output."),
        into,
    )
