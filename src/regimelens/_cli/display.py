"""Tables for people: ranked, rounded and aligned."""

from collections.abc import Callable, Mapping
from typing import Any

import polars as pl
from rich.cells import cell_len

from .._base import counted, figure, printable, probability

Line = dict[str, Any]
Cell = Callable[[Line], str]

_UNKNOWN = "–"


def _figure(value: float | None) -> str:
    return _UNKNOWN if value is None else figure(value)


def _cell(name: str, form: str | None = None) -> Cell:
    def cell(line: Line) -> str:
        value = line[name]
        return _figure(value) if form is None or value is None else format(value, form)

    return cell


def _range(low: str, high: str, form: str | None = None) -> Cell:
    def cell(line: Line) -> str:
        if line[low] is None and line[high] is None:
            return _UNKNOWN
        return " to ".join(dict.fromkeys(_cell(end, form)(line) for end in (low, high)))

    return cell


def _p_value(line: Line) -> str:
    return _UNKNOWN if line["p_value"] is None else probability(line["p_value"])


def _pair(line: Line) -> str:
    return f"{line['regime_a']} → {line['regime_b']}"


def _aligned(table: pl.DataFrame, columns: Mapping[str, Cell]) -> list[str]:
    """A heading that begins with < marks a column of text, which is set flush left."""
    rows = [[heading.lstrip("<") for heading in columns]]
    rows += [[printable(cell(line)) for cell in columns.values()] for line in table.to_dicts()]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]

    def padded(text: str, heading: str, width: int) -> str:
        gap = " " * (width - cell_len(text))
        return text + gap if heading.startswith("<") else gap + text

    return ["  ".join(map(padded, row, columns, widths)).rstrip() for row in rows]


def _sections(table: pl.DataFrame, by: list[str], title: Cell, columns: Mapping[str, Cell]) -> str:
    sections = (
        "\n  ".join([printable(title(part.row(0, named=True))), *_aligned(part, columns)])
        for part in table.partition_by(by, maintain_order=True)
    )
    return "\n\n".join(sections)


def importance(table: pl.DataFrame, sizes: pl.DataFrame) -> str:
    """Each regime's features from the most important down."""
    titles = {
        name: f"{name} ({counted(rows, 'row')}{', small sample' if small else ''})"
        for name, rows, small, _ in sizes.rows()
    }
    place = pl.col("regime").replace_strict(list(titles), range(len(titles)))
    columns = {
        "rank": _cell("rank", "g"),
        "<feature": _cell("feature", ""),
        "importance": _cell("importance"),
        "interval": _range("importance_low", "importance_high"),
        "share": _cell("share", ".1%"),
        "could rank": _range("rank_best", "rank_worst", "d"),
    }
    if "coverage" in table:
        columns |= {"coverage": _cell("coverage", ".0%"), "at most": _cell("importance_max")}
    columns["<"] = lambda line: (
        "absent" if line["importance"] is None else "" if line["reliable"] else "unreliable"
    )
    ranked = table.sort(place, "rank", nulls_last=True, maintain_order=True)
    return _sections(ranked, ["regime"], lambda line: titles[line["regime"]], columns)


def sizes(table: pl.DataFrame) -> str:
    """Rows per regime."""
    columns = {
        "<regime": _cell("regime", ""),
        "rows": _cell("n_observations", ","),
        "<": lambda line: "small sample" if line["small_sample"] else "",
    }
    return "\n".join(_aligned(table, columns))


def changes(table: pl.DataFrame) -> str:
    """Each pair's features from the largest change in share down."""
    pair = ["regime_a", "regime_b"]
    ranked = table.sort(
        pl.struct(pair).rle_id(),
        -pl.col("share_change").abs(),
        nulls_last=True,
        maintain_order=True,
    )
    columns = {
        "<feature": _cell("feature", ""),
        "share before": _cell("share_a", ".1%"),
        "after": _cell("share_b", ".1%"),
        "change": _range("share_change_low", "share_change_high", "+.1%"),
        "ratio": _cell("ratio"),
        "interval": _range("ratio_low", "ratio_high"),
        "p": _p_value,
        "<": lambda line: "share changed" if line["changed"] else "",
    }
    return _sections(ranked, pair, _pair, columns)


def stability(table: pl.DataFrame) -> str:
    """One line per pair."""
    columns = {
        "<regimes": _pair,
        "<verdict": _cell("verdict", ""),
        "shift": _cell("share_shift", ".1%"),
        "bounds": _range("share_shift_low", "share_shift_high", ".1%"),
        "p": _p_value,
        "rho": _cell("spearman_rho", ".2f"),
        "<band": _cell("band", ""),
        "ndcg": _cell("ndcg", ".3f"),
        "magnitude": _cell("magnitude_ratio"),
        "<": lambda line: "small sample" if line["involves_small_regime"] else "",
    }
    remark = (
        "The verdicts are on the shares and their total. The findings command says what happened."
    )
    return "\n".join([*_aligned(table, columns), remark])


def findings(table: pl.DataFrame) -> str:
    """Each pair's findings as sentences."""
    sections = (
        [_pair(part.row(0, named=True)), *(f"  {text}" for text in part["text"])]
        for part in table.partition_by(["regime_a", "regime_b"], maintain_order=True)
    )
    return "\n".join(printable(line) for section in sections for line in section)


def inputs(table: pl.DataFrame) -> str:
    """Each regime's inputs."""
    columns = {"<feature": _cell("feature", "")}
    columns |= {name: _cell(name, ".1%") for name in ("missing", "unseen")}
    columns |= {name: _cell(name) for name in ("mean", "std", "min", "max")}
    return _sections(table, ["regime"], lambda line: str(line["regime"]), columns)


def performance(table: pl.DataFrame) -> str:
    """One line per regime."""
    columns = {
        "<regime": _cell("regime", ""),
        "outcomes": _cell("n_outcomes", ","),
        "loss": _cell("loss"),
        "loss interval": _range("loss_low", "loss_high"),
        "absolute error": _cell("mean_absolute_error"),
        "prediction": _cell("mean_prediction"),
        "outcome": _cell("mean_outcome"),
        "bias": _cell("bias"),
        "bias interval": _range("bias_low", "bias_high"),
    }
    return "\n".join(_aligned(table, columns))


def slopes(table: pl.DataFrame) -> str:
    """Each regime's slopes."""
    columns = {
        "<feature": _cell("feature", ""),
        "slope": _cell("slope", ".2f"),
        "interval": _range("slope_low", "slope_high", ".2f"),
    }
    return _sections(table, ["regime"], lambda line: str(line["regime"]), columns)


def bridge(table: pl.DataFrame) -> str:
    """Each pair's steps."""
    columns = {
        "<step": _cell("step", ""),
        "<feature": lambda line: line["feature"] or "",
        "change": _cell("change"),
        "interval": _range("change_low", "change_high"),
    }
    return _sections(table, ["regime_a", "regime_b"], _pair, columns)


#: The tables of `findings --show`.
BEHIND_FINDINGS: Mapping[str | None, Callable[[pl.DataFrame], str]] = {
    "inputs": inputs,
    "performance": performance,
    "slopes": slopes,
    "bridge": bridge,
}


def diagnosis(table: pl.DataFrame) -> str:
    """Any table of a diagnosis, a section for each pair or regime."""
    columns = {"<feature": _cell("feature", "")}
    if "bin" in table:
        columns["<bin"] = lambda line: line["level"] or _range("low", "high")(line)
        columns |= {"rows": _cell("n_observations", ","), "mean": _cell("signed_mean")}
        columns |= {"importance": _cell("importance")}
        return _sections(table, ["regime"], lambda line: str(line["regime"]), columns)
    columns |= {"change": _cell("change")} if "mix" in table else {"<source": _cell("source", "")}
    for name in (name for name in ("mix", "effect", "contribution") if name in table):
        columns |= {name: _cell(name), f"{name} interval": _range(f"{name}_low", f"{name}_high")}
    if "cause" in table:
        columns["<cause"] = _cell("cause", "")
    return _sections(table, ["regime_a", "regime_b"], _pair, columns)


def plan(table: pl.DataFrame) -> str:
    """Rows there are and rows needed."""

    def remark(line: Line) -> str:
        if line["rows_needed"] is None:
            return "cannot be told"
        more = line["rows_needed"] - line["n_observations"]
        return f"{more:,} more" if more > 0 else "enough"

    columns = {
        "<regime": _cell("regime", ""),
        "rows": _cell("n_observations", ","),
        "needed": _cell("rows_needed", ","),
        "<": remark,
    }
    return "\n".join(_aligned(table, columns))
