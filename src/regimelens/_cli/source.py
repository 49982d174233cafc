"""Where a command's rows come from. `files` and `database` are the two kinds."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from .._api import Outline, Summary
from .._base import RegimelensError
from .flags import ColumnFlags, flag_name

# These still have a meaning without rows: they regroup stored periods.
_PERIOD_FLAGS = ("every", "period", "outside", "time", "time_zone")


@dataclass(frozen=True)
class RowSource(ABC):
    """SHAP values, a model's inputs or stored summaries, and the flags that say what is what.

    Attributes:
        paths: The files, if there are any.
        columns: What the columns are.
    """

    paths: Sequence[Path]
    columns: ColumnFlags

    @property
    @abstractmethod
    def given(self) -> bool:
        """Whether there is anything to read."""

    @abstractmethod
    def summary(self) -> Summary:
        """Summarise the rows, or open what is stored."""

    @abstractmethod
    def addition(self, stored: Sequence[Outline]) -> Summary | None:
        """The same, made to fit summaries that it will join. None if the input has no rows."""

    @abstractmethod
    def counts(self) -> dict[str, int]:
        """Each regime's rows. Unless a flag asks for it, the SHAP values are not looked at."""

    def details(self) -> dict[str, str]:
        """What a report should say about the input, beyond what a summary keeps."""
        flags = self.columns
        facts = {
            **self._origin(),
            "Regime columns": ", ".join(flags.regime),
            "Periods": f"every {flags.every}" if flags.every else ", ".join(flags.period),
            "Model file": ", ".join(flags.model),
            "Background file": flags.background,
            **{f"{role.capitalize()} column": x for role, x in flags.numeric_roles.items()},
            "Groups": "; ".join(flags.group),
            "Missing values": "read as zero" if flags.missing == "zero" else None,
        }
        return {heading: fact for heading, fact in facts.items() if fact}

    @abstractmethod
    def _origin(self) -> dict[str, str | None]:
        """The details that say where the rows lie."""

    def regrouped(self, stored: Summary) -> Summary:
        """A stored summary in the periods of the flags, if they give any."""
        periods = self.periods_to_regroup()
        return stored if periods is None else stored.regroup(periods)

    def periods_to_regroup(self) -> object:
        """Those periods, or None."""
        return self.columns.periods() if self.columns.by_period else None

    def _refuse_needing_rows(self) -> None:
        """Raise for flags that would change the result if there were rows to apply them to."""
        usable = {"disjoint", *_PERIOD_FLAGS} if self.columns.by_period else {"disjoint"}
        if unused := [flag_name(name) for name in self.columns.given() if name not in usable]:
            raise RegimelensError(
                "A stored summary has its regimes and features fixed, so "
                f"{', '.join(unused)} cannot apply. Leave that out, or summarise the rows again."
            )
