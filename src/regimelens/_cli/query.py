"""From the flags of `regimelens sql` to a rendered query, or DuckDB's macros."""

from collections.abc import Sequence
from typing import Any

from .._base import RegimelensError
from .._plan import refuse_duplicates
from .._scan import check_lasting
from ..sql import install, render
from ..sql._internal import macros
from .flags import ColumnFlags, accepted_by, split_lists
from .urls import opened


def rendered(template: str, file: str | None, temporary: bool, **flags: Any) -> str:
    """What the command prints."""
    if (file is None) == (template == "install"):
        raise RegimelensError("Only install takes a file: regimelens sql install risk.duckdb.")
    if temporary and template != "macros":
        raise RegimelensError("--temporary is for `sql macros`.")
    if template in ("macros", "install") and flags["dialect"] not in (None, "duckdb"):
        raise RegimelensError("There are macros only for DuckDB. Elsewhere, use a template.")
    if file is not None:
        with opened(f"duckdb:///{file}", writing=True) as database:
            check_lasting(database)
            install(database.connection, persistent=True)
        return f"The macros are in {file}."
    return macros(persistent=not temporary) if template == "macros" else _query(template, **flags)


def _query(
    template: str,
    dialect: str | None,
    kinds: Sequence[str],
    threshold: int,
    coef: Sequence[str],
    background: str | None,
    keep: Sequence[str],
    **flags: Any,
) -> str:
    """Call `sql.render`, which refuses the options that the template does not take."""
    if dialect is None:
        raise RegimelensError("Say which database the query is for, with --dialect.")
    rows = {name: flags.pop(name) for name in ("table", "query", "where", "ref", "source")}
    baseline = flags.pop("baseline")
    columns, types = ColumnFlags.of(flags), _assigned(kinds, "--type", "day=date")
    # A column's name may hold a comma if --type or --coef spells it out.
    factors = _assigned(coef, "--coef", "rate=0.5")
    known = [*types, *factors]
    features = columns.layout() if columns.long else split_lists(columns.features, known) or None
    values = columns.shap_values(features, known)
    arguments = columns.arguments(values, needs_regime=template != "linear_shap")
    # A rendered query never seeks a time, and periods imply theirs. Most templates take none.
    if arguments.get("time") is False or (columns.by_period and not columns.panel):
        arguments.pop("time", None)
    return render(
        template,
        dialect=dialect,
        **rows,
        **accepted_by(render, arguments),
        baseline=baseline,
        types=types,
        small_sample_threshold=threshold,
        coef=factors or None,
        background=background,
        keep=split_lists(keep, known) or None,
    )


def _assigned(given: Sequence[str], flag: str, example: str) -> dict[str, Any]:
    if odd := [text for text in given if "=" not in text]:
        raise RegimelensError(f"Write {flag} like {example}, not {odd[0]!r}.")
    pairs = [text.rpartition("=") for text in given]
    refuse_duplicates([name for name, _, _ in pairs], f"columns in {flag}")
    return {name: value for name, _, value in pairs}
