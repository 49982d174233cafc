"""The commands' names, options and help. Their work is in modules that load the engines."""

import sys
from contextlib import nullcontext
from contextvars import copy_context
from importlib import import_module
from typing import Any

import click

from .._base import require_polars
from . import options
from .console import result_alone
from .help import Commands
from .process import exit_code

_MODULES = {"monitor": ".monitor"} | dict.fromkeys(
    ("explain", "summarize", "report", "demo"), ".documents"
)


@click.group(
    cls=Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog="Start with `regimelens demo`. Each command's --help ends with an example.",
)
@click.version_option(package_name="regimelens")
def main() -> None:
    """What drives a model in each regime, did that change, and how sure is that?

    FILES hold SHAP values, the inputs of a --model, or summaries stored by `summarize`. They may
    be CSV, TSV, Parquet, JSON Lines, Arrow, Excel or DuckDB files, folders, globs, or - for
    standard input.
    """


def _command(name: str, help: str, *decorators: options.Decorator) -> None:
    def command(**arguments: Any) -> None:
        def work() -> Any:
            require_polars()
            module = import_module(_MODULES.get(name, ".commands"), __package__)
            # A model's library may log, and a pickled model may print.
            with result_alone() if arguments.get("model") else nullcontext():
                return getattr(module, name)(**arguments)

        sys.exit(copy_context().run(exit_code, work))

    for decorator in reversed(decorators):
        command = decorator(command)
    main.command(name, help=help, short_help=help.partition("\n")[0])(command)


_command(
    "importance",
    "Rank the features in each regime, with intervals.",
    *(options.files, options.confidence, options.printed()),
)
_command(
    "sizes",
    "Count the rows of each regime.",
    *(options.files, options.threshold, options.printed()),
)
_command(
    "findings",
    "Say what happened between regimes, a sentence for each thing.",
    *(options.files, options.pairs, options.tolerance, options.min_ratio),
    click.option(
        "--show",
        type=click.Choice(["inputs", "performance", "slopes", "bridge", "segments"]),
        help="Give this table instead.",
    ),
    click.option(
        "--of",
        metavar="NAME",
        help="For --show segments: prediction (the default), loss, or a feature.",
    ),
    *(options.confidence, options.printed()),
)
_command(
    "changes",
    "Give each feature's change between regimes.",
    *(options.files, options.pairs, options.confidence, options.printed()),
)
_command(
    "stability",
    "Give a verdict on each pair of regimes.",
    *(options.files, options.pairs, options.tolerance, options.min_ratio),
    *(options.confidence, options.printed()),
)
_command(
    "why",
    "Say why importance changed: did the inputs move, or their effect?\n\n"
    "FILES hold each input beside its SHAP values (x and shap_x), or the inputs of a --model.",
    *(options.files, options.baseline(required=True)),
    click.option(
        "--show",
        type=click.Choice(["split", "sources", "dependence"]),
        help="Give this table instead of sentences. CSV and JSON default to split.",
    ),
    click.option("--bins", type=int, default=20, help="About how many bins an input gets (20)."),
    *(options.confidence, options.printed()),
)
_command(
    "plan",
    "Say how many rows each regime needs.",
    options.files,
    click.option("--precision", type=options.FRACTION, help="The relative precision wanted (0.1)."),
    click.option("--top", type=int, metavar="K", help="Settle which K features lead."),
    *(options.confidence, options.printed()),
)
_command(
    "check",
    "Exit with 1 if a regime differs from the baseline.\n\n"
    "The exit code is 0 if none does, 2 for bad input, and 3 if one could not be judged.",
    options.files,
    options.baseline(required=True),
    click.option(
        "--on",
        metavar="KINDS",
        multiple=True,
        help="Fail only on some kinds of finding, such as input,size,feature. Default: any.",
    ),
    click.option("--latest", is_flag=True, help="Judge only the last period, by time or label."),
    click.option("--strict", is_flag=True, help="Fail too unless the verdict is surely unchanged."),
    options.allow_untested,
    click.option(
        "--max-magnitude-ratio",
        type=click.FloatRange(1),
        help="Fail if total importance grew or shrank by more than this factor.",
    ),
    click.option("--min-ndcg", type=click.FloatRange(0, 1), help="Fail below this NDCG."),
    *(options.tolerance, options.min_ratio, options.confidence, options.printed("table", "json")),
)
_command(
    "monitor",
    "Add rows to the history in STORE, and exit with 1 if they hold an alarm.\n\n"
    "The exit code is 0 if they are ok, 2 for bad input, and 3 if they could not be judged. "
    "Without FILES nothing is added, and the newest period is judged.",
    *(click.argument("store"), click.argument("files", nargs=-1), options.columns),
    click.option("--remove", metavar="LABEL", multiple=True, help="First delete a stored period."),
    *(options.monitor, options.confidence, options.printed("table", "json")),
)
_command(
    "explain",
    "Write a model's inputs with their SHAP values, as Parquet.",
    click.argument("files", nargs=-1, required=True),
    options.model,
    click.option(
        "--features", metavar="A,B", multiple=True, help="The inputs, if the model lacks names."
    ),
    click.option("--group", metavar="NAME=A,B", multiple=True, help="Inputs that act as one."),
    click.option("--class", "output", metavar="LABEL", help="The class to explain."),
    click.option("--prefix", default="shap_", help="What the new columns begin with (shap_)."),
    *(options.reading, options.target("The Parquet file to write.", required=True)),
)
_command(
    "summarize",
    "Store a summary, which the other commands take instead of the rows.",
    *(options.files, options.target("The Parquet file to write."), options.into),
    click.option("--append", is_flag=True, help="Add to the summaries that --into holds."),
    click.option("--replace", is_flag=True, help="Delete the summaries that --into holds."),
)
_command(
    "report",
    "Write a report as one HTML file that works offline.",
    *(options.files, options.pairs, options.tolerance, options.min_ratio, options.confidence),
    click.option("--title", metavar="TEXT", help="The report's heading."),
    click.option("--unit", metavar="TEXT", help="The unit of the SHAP values, such as minutes."),
    click.option("--tables", metavar="DIR", help="Also write every table as CSV into this folder."),
    options.target("The HTML file to write.", required=True),
)
_command(
    "sql",
    "Print a query that runs inside a database.\n\n"
    "TEMPLATE is importance, rankings, sample_sizes, stability, changes, summary or linear_shap."
    "\n\n`sql macros` prints DuckDB's macros, and `sql install FILE` keeps them in a database.",
    *(click.argument("template"), click.argument("file", required=False)),
    click.option("--dialect", help="duckdb, postgres, spark, bigquery or snowflake."),
    click.option("--table", metavar="[SCHEMA.]NAME", help="The table to read."),
    click.option("--ref", metavar="MODEL", help="For dbt: the model to read."),
    click.option("--source", metavar="SOURCE.TABLE", help="For dbt: the source to read."),
    options.in_sql,
    click.option("--baseline", metavar="LABEL", help="The regime that changes compares with."),
    click.option("--temporary", is_flag=True, help="Macros that last only as long as a session."),
    options.rows,
    click.option(
        "--type",
        "kinds",
        metavar="COL=KIND",
        multiple=True,
        help="Needed for --time and --cluster: date, datetime, instant, integer, float or text.",
    ),
    options.threshold,
    click.option(
        "--coef", metavar="COL=NUMBER", multiple=True, help="A coefficient of linear_shap."
    ),
    click.option("--background", metavar="TABLE", help="Where linear_shap takes its means."),
    click.option("--keep", metavar="A,B", multiple=True, help="What linear_shap passes through."),
    options.target("Write here instead of to standard output."),
)
_command(
    "demo",
    "Run on a real extract: a model of flight delays, by season.",
    options.target("Where to write the report.", default="regimelens-demo.html"),
)
