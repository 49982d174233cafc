"""Put the sentences, figures and tables on one page, where all text is escaped."""

from collections.abc import Mapping
from importlib.metadata import version
from importlib.resources import files
from typing import Any

import jinja2
from markupsafe import Markup
from plotly.offline import get_plotlyjs

from .._analysis import Review
from .._base import level, printable
from .._words import (
    assumptions,
    basis,
    comparisons_lead,
    empty_lead,
    monitor_lead,
    provenance,
    terms,
)
from .figures import Figures
from .lookup import lookup
from .question_tables import QuestionTables
from .table import packed_json
from .text import Names, plain

# In the order in which they rely on each other.
_SCRIPTS = ("common.js", "figures.js", "tables.js", "lookup.js")
_HEADINGS = {
    "inputs": "Inputs",
    "accuracy": "Accuracy",
    "predictions": "Predictions",
    "segments": "Segments",
}


def render(
    review: Review, title: str, details: Mapping[str, object], *, no_rows: bool = False
) -> str:
    """The report as HTML."""
    monitor, names = review.monitor, Names(review.analysis.features)
    figures, tables = Figures(review), QuestionTables(review, names)
    leads = []
    if monitor:
        alone = not review.comparisons
        pictures = figures.alarms() or (figures.leading() if alone else [])
        leads.append((monitor_lead(monitor, review.unit, no_rows=no_rows), pictures))
    if review.comparisons or not monitor:
        leads.append((comparisons_lead(review), figures.leading()))
    shown, stored = len(review.analysis.names), len(review.whole.names)
    omission = ""
    if monitor and not review.comparisons and shown < stored:
        omission = (
            f"The look-up, figure and tables below have the newest {shown:,} of {stored:,} periods."
        )
    leading = [picture for _, own in leads for picture in own]
    below = {
        name: [each for each in own if not any(each is x for x in leading)]
        for name, own in figures.by_question.items()
    }
    sections = [
        (name, _HEADINGS[name], below[name], own)
        for name, own in tables.by_question().items()
        if own or below[name]
    ]
    body = {
        "sections": sections,
        "basis": basis(review),
        "level": level(review.confidence),
        "marked": bool(review.comparisons or monitor),
        "omission": omission,
        "lookup": packed_json(lookup(review, names)),
        "courses": [figures.course(shares=shares) for shares in (False, True)],
        "events": [*([tables.alarms(monitor)] if monitor else ()), tables.findings()],
        "why": figures.why(),
        "further": tables.further(),
        "shares": [*below["drivers"], *figures.shares()],
        "drivers": [tables.features(), tables.importance()],
        "changes": [tables.comparisons(), tables.shares()],
        "terms": terms(review),
        "assumptions": assumptions(review),
        "orders": figures.orders(),
        "agreement": tables.agreement(),
        "regimes": tables.regimes(),
        "facts": [*details.items(), *provenance(review.whole).items()],
    }
    return _filled(names, title=title, leads=leads, body=body)


def render_nothing(title: str) -> str:
    """The page of a history that has no rows yet."""
    leads: list[Any] = [(empty_lead(), [])]
    return _filled(Names(()), title=title, leads=leads, body=None)


def _filled(names: Names, **values: Any) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "page"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: value if isinstance(value, Markup) else printable(value),
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(with_names=names.within, plain=plain, thousands="{:,}".format)
    return environment.get_template("report.html.jinja").render(
        values,
        version=version("regimelens"),
        style=_joined("report.css"),
        plotly=Markup(get_plotlyjs()),
        script=_joined(*_SCRIPTS),
    )


def _joined(*names: str) -> Markup:
    folder = files(__package__) / "page"
    return Markup("\n".join((folder / name).read_text(encoding="utf-8") for name in names))
