"""The tables on inputs, accuracy and predictions. One for which there are no sums is left out."""

from collections.abc import Callable
from dataclasses import dataclass

import polars as pl

from .._base import fixed, number, percent, whole_number
from .._words import LOSS_NAMES, locate_table
from .page_tables import Tables
from .table import Column, Table, numbers, order_by
from .text import Text, plain

_STEPS = {"spread": "The spread of the scores", "model": "The model", "total": "In all"}
_NEWEST = "the last regime's"
_MOST_LINES = 20_000


@dataclass(frozen=True)
class QuestionTables(Tables):
    """Those tables of a review, beside all the others."""

    def by_question(self) -> dict[str, list[Table]]:
        """By the name of the question whose section they stand in."""
        makers: dict[str, dict[str, Callable[[pl.DataFrame], Table]]] = {
            "inputs": {"inputs": self._inputs},
            "accuracy": {"performance": self._performance, "slopes": self._slopes},
            "predictions": {"bridge": self._bridge} if self.review.pairs else {},
        }
        review, known = self.review, self.review.analysis.further_tables
        tables = {
            question: [
                make(review.table(name).tail(_MOST_LINES))
                for name, make in own.items()
                if name in known
            ]
            for question, own in makers.items()
        }
        can_locate = review.pairs and review.analysis.has_segments and "bridge" in known
        return tables | {"segments": [self._segments()] if can_locate else []}

    def _segments(self) -> Table:
        frame = locate_table(self.review).tail(_MOST_LINES)
        columns = [
            *self._pair(frame),
            Column("Where the predictions moved", "sentence", [*map(plain, frame["text"])]),
        ]
        note = "The few segments that account for a change, and then the other rows."
        order = order_by(frame, pl.col("segment").is_not_null(), pl.col("contribution").abs())
        return self._table("segments", "Segments", note, columns, frame, order, "the largest")

    def _table(
        self,
        name: str,
        title: str,
        note: str,
        columns: list[Column],
        frame: pl.DataFrame,
        order: list[int],
        first: str,
    ) -> Table:
        named = self.review.compared.named(frame)
        cut = f"The page holds the last {_MOST_LINES:,} lines." if len(frame) == _MOST_LINES else ""
        return Table(name, title, [note, cut, self._doubt], columns, named, order, first)

    def _inputs(self, frame: pl.DataFrame) -> Table:
        headings = {"mean": "Mean", "min": "Least", "max": "Greatest"}
        columns = [
            self._regime("Regime", frame["regime"]),
            self._feature(frame["feature"]),
            numbers("Missing", frame["missing"], percent),
            numbers("Unknown labels", frame["unseen"], percent),
            *(numbers(heading, frame[name], number) for name, heading in headings.items()),
        ]
        order = order_by(frame, pl.col("regime"), pl.col("missing"))
        return self._table(
            "inputs", "Inputs", "The model's inputs themselves.", columns, frame, order, _NEWEST
        )

    def _performance(self, frame: pl.DataFrame) -> Table:
        link = self.review.link
        loss = "Mean squared error" if link == "identity" else LOSS_NAMES[link]
        columns = [
            self._regime("Regime", frame["regime"]),
            numbers("Outcomes", frame["n_outcomes"], whole_number),
            self._estimates(loss[0].upper() + loss[1:], frame, "loss", number),
            numbers("Average prediction", frame["mean_prediction"], number),
            numbers("Average outcome", frame["mean_outcome"], number),
            self._estimates("Bias", frame, "bias", number),
        ]
        note = "Of the rows that have an outcome. With a bias above zero, the model runs too high."
        order = order_by(frame, pl.col("regime"))
        return self._table("performance", "Errors", note, columns, frame, order, "the last")

    def _slopes(self, frame: pl.DataFrame) -> Table:
        columns = [
            self._regime("Regime", frame["regime"]),
            self._feature(frame["feature"]),
            self._estimates("Slope", frame, "slope", fixed),
        ]
        note = (
            "How far the outcomes follow each feature. At 1 the model weighs it rightly, at 0 it "
            "is useless, and below that reversed."
        )
        order = order_by(frame, pl.col("regime"), -pl.col("slope_high"))
        return self._table("slopes", "Slopes", note, columns, frame, order, _NEWEST)

    def _bridge(self, frame: pl.DataFrame) -> Table:
        names = frame["feature"].fill_null(frame["step"].replace(_STEPS))
        is_feature = frame["step"] == "feature"
        distinct = dict.fromkeys(lines := list(zip(names, is_feature, strict=True)))
        places = {step: place for place, step in enumerate(distinct)}
        texts: list[Text] = [[self.names.of(name)] if is_own else name for name, is_own in distinct]
        columns = [
            *self._pair(frame),
            Column("Through", "name", texts, at=[places[line] for line in lines]),
            self._estimates("Change", frame, "change", number),
        ]
        note = "The steps of a pair add up to the change in its average prediction."
        size = pl.col("change").abs()
        of_pair = size.filter(pl.col("step") == "total").first().over("regime_a", "regime_b")
        order = order_by(frame, of_pair, pl.col("regime_b"), pl.col("regime_a"), size)
        return self._table(
            "bridge", "Steps of the prediction", note, columns, frame, order, "the largest move"
        )
