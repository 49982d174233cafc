"""From a command's flags to the library's arguments."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from .._base.errors import RegimelensError
from .._files.options import match_name
from .._plan import layouts
from .._plan.plan import Missing, Output
from .._plan.spans import Periods, periods


@dataclass(frozen=True)
class ColumnFlags:
    """The flags that say what the columns are. `options` gives their meaning."""

    regime: Sequence[str] = ()
    features: Sequence[str] = ()
    missing: Missing = "raise"
    time: str | None = None
    cluster: Sequence[str] = ()
    panel: bool = False
    every: str | None = None
    period: Sequence[str] = ()
    outside: str = "raise"
    time_zone: str | None = None
    weight: str | None = None
    group: Sequence[str] = ()
    long: Sequence[str] | None = None
    row: str | None = None
    exclude: Sequence[str] = ()
    confirm: Sequence[str] = ()
    prefix: str = ""
    suffix: str = ""
    no_time: bool = False
    disjoint: bool = False
    vector: str | None = None
    bias: layouts.Bias = None
    output: str | None = None
    top_k: str | None = None
    top_k_columns: bool = False
    model: str | None = None
    trust_pickle: bool = False
    background: str | None = None
    sample: str | None = None
    categorical: Sequence[str] = ()

    def __post_init__(self) -> None:
        chosen = [
            self.long,
            self.vector,
            self.top_k,
            self.top_k_columns,
            self.prefix or self.suffix,
        ]
        conflicts = {
            "Give only one of --long, --vector, --top-k, --top-k-columns and --prefix/--suffix.": (
                sum(map(bool, chosen)) > 1
            ),
            "--features does not go with --long, --prefix or --suffix.": (
                self.features and (self.long or self.prefix or self.suffix)
            ),
            "--exclude is for tables with one column per feature.": self.exclude and not self.wide,
            "--vector needs the names of its values in --features.": self.vector
            and not self.features,
            "--row needs --long.": self.row and not self.long,
            "--bias needs --vector.": self.bias and not self.vector,
            "--class needs --vector or --model.": self.output and not (self.vector or self.model),
            "--background, --categorical, --sample and --trust-pickle need --model.": not self.model
            and (self.background or self.categorical or self.sample or self.trust_pickle),
            "With --model the files hold inputs, so no flag for a layout of SHAP values applies.": (
                self.model and any(chosen)
            ),
            "Give --every or --period, not both.": self.every and self.period,
            "--time-zone needs --every or --period.": self.time_zone and not self.by_period,
            "--outside needs --period.": self.outside != "raise" and not self.period,
            "Give only one of --time and --no-time.": (
                not self.by_period and self.time and self.no_time
            ),
            "Give only one of --cluster and --no-time.": (
                not self.by_period and self.cluster and self.no_time
            ),
            "--panel needs --cluster and a time.": self.panel
            and (self.no_time or not self.cluster),
        }
        if problem := next((message for message, found in conflicts.items() if found), None):
            raise RegimelensError(problem)

    @property
    def wide(self) -> bool:
        """Whether each feature has its own column."""
        return not (self.long or self.vector or self.top_k or self.top_k_columns)

    @property
    def by_period(self) -> bool:
        """Whether time is cut into regimes."""
        return bool(self.every or self.period)

    @property
    def labels(self) -> list[str]:
        """The columns whose text must stay as typed."""
        others = (*self.cluster, self.row, self.long[0] if self.long else None)
        return [*self.regime, *filter(None, others)]

    @property
    def roles(self) -> list[str]:
        """All the columns that flags name, other than features."""
        others = (
            self.time,
            self.weight,
            self.vector,
            self.top_k,
            self.long[1] if self.long else None,
        )
        return [*self.labels, *filter(None, others)]

    def matched(self, columns: Sequence[str]) -> Self:
        """Split lists at commas, and spell each name as its column does."""

        def one(name: str | None) -> Any:
            return name and match_name(name, columns)

        features = split(self.features, columns)
        return replace(
            self,
            regime=[one(name) for name in self.regime],
            features=[one(name) for name in features] if self.wide else features,
            exclude=[one(name) for name in split(self.exclude, columns)],
            confirm=[one(name) for name in split(self.confirm, columns)],
            categorical=[one(name) for name in split(self.categorical, columns)],
            long=self.long and [one(name) for name in self.long],
            cluster=[one(name) for name in self.cluster],
            **{k: one(getattr(self, k)) for k in ("time", "weight", "row", "vector", "top_k")},
        )

    def layout(self) -> Any:
        """The library's `features`."""
        if self.long:
            return layouts.long(
                feature=self.long[0], value=self.long[1], row=self.row, confirmed=self.confirm
            )
        if self.vector:
            return layouts.vector(self.vector, self.features, self.bias, confirmed=self.confirm)
        if not self.wide:
            return layouts.top_k(self.top_k, names=self.features or None)
        if self.features:
            return [name for name in self.features if name not in self.exclude]
        return layouts.columns(
            prefix=self.prefix, suffix=self.suffix, exclude=self.exclude, confirmed=self.confirm
        )

    def keys(self) -> list[Any]:
        """The library's `regime`. Periods take the place of the time column, or come last."""
        if not self.by_period:
            if not self.regime:
                raise RegimelensError(
                    "Say what the regimes are, with --regime, --every or --period."
                )
            return list(self.regime)
        if self.time is None:
            raise RegimelensError("Say which column holds the time of the periods, with --time.")
        cut = self.periods()
        return [
            cut if name == self.time else name for name in dict.fromkeys([*self.regime, self.time])
        ]

    def periods(self) -> Periods:
        """The periods of `--every` or `--period`."""
        ranges: dict[str, list[Any]] = {}
        for given in self.period:
            label, _, span = given.rpartition("=")
            if ".." not in span:
                raise RegimelensError(
                    f"Write --period like calm=2024-01-01..2024-06-30, not {given!r}."
                )
            ranges.setdefault(label or span, []).append([_end(end) for end in span.split("..", 1)])
        return periods(
            self.time,
            ranges or None,
            every=self.every,
            time_zone=self.time_zone,
            outside=self.outside,
        )

    def dependence(self) -> dict[str, Any]:
        """The library's `time` and `cluster`. Periods need a time, so there it says no more."""
        in_time = not self.no_time and (self.panel or not (self.cluster and self.by_period))
        return {"time": self.time if in_time else False, "cluster": list(self.cluster) or None}

    def groups(self, columns: Sequence[str] = ()) -> dict[str, list[str]] | None:
        """The library's `groups`."""
        groups: dict[str, list[str]] = {}
        for given in self.group:
            name, _, members = given.partition("=")
            if not name or not members:
                raise RegimelensError(f"Write --group like colour=is_red,is_blue, not {given!r}.")
            groups.setdefault(name, []).extend(
                match_name(x, columns) for x in split([members], columns)
            )
        return groups or None

    def chosen_class(self) -> Output:
        """The library's `output`."""
        if self.output is None:
            return None
        if self.output != "sum" and not self.output.isdecimal():
            raise RegimelensError(f"--class is a position from 0, or sum, not {self.output!r}.")
        return "sum" if self.output == "sum" else int(self.output)


def split(given: Sequence[str], columns: Sequence[str]) -> list[str]:
    """A value is a list, unless it is the whole name of a column."""
    lists = ([text] if text in columns else [x.strip() for x in text.split(",")] for text in given)
    return [name for names in lists for name in names]


def _end(text: str) -> str | float | None:
    try:
        return float(text)
    except ValueError:
        return text.strip() or None
