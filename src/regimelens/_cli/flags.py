"""From a command's flags to the library's arguments. This is the only place where that happens."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from inspect import signature
from pathlib import Path
from typing import Any, Self

from .._base import RegimelensError
from .._files import match_name
from .._plan import NUMERIC_ROLES, Missing, Output, Periods, layouts, periods


@dataclass(frozen=True)
class ColumnFlags:
    """The flags that say what the columns are. `options` gives their meaning.

    Only a flag that must be converted, or checked against others, needs a field here.

    Attributes:
        numeric_roles: The columns that are given for the library's `NUMERIC_ROLES`, by role.
        passed_on: All other flags that are given. The library takes them as they are.
    """

    regime: Sequence[str] = ()
    features: Sequence[str] = ()
    missing: Missing = "raise"
    time: str | None = None
    cluster: Sequence[str] = ()
    by: Sequence[str] = ()
    panel: bool = False
    every: str | None = None
    period: Sequence[str] = ()
    outside: str = "raise"
    time_zone: str | None = None
    group: Sequence[str] = ()
    long: Sequence[str] | None = None
    row: str | None = None
    exclude: Sequence[str] = ()
    confirm: Sequence[str] = ()
    prefix: str = ""
    suffix: str = ""
    no_time: bool = False
    no_inputs: bool = False
    disjoint: bool = False
    vector: str | None = None
    bias: layouts.Bias = None
    output: str | None = None
    top_k: str | None = None
    top_k_columns: bool = False
    model: Sequence[str] = ()
    trust_pickle: bool = False
    missing_value: float | None = None
    background: str | None = None
    sample: str | None = None
    categorical: Sequence[str] = ()
    outcome: str | None = None
    base: str | None = None
    scale: str | None = None
    numeric_roles: Mapping[str, str] = field(default_factory=dict)
    passed_on: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, flags: Mapping[str, Any]) -> Self:
        """Sort the flags that are left once a command has taken its own."""
        names = {each.name for each in fields(cls)}
        others = {
            name: value for name, value in flags.items() if name not in names and _is_given(value)
        }
        return cls(
            **{name: value for name, value in flags.items() if name in names},
            numeric_roles={name: x for name, x in others.items() if name in NUMERIC_ROLES},
            passed_on={name: x for name, x in others.items() if name not in NUMERIC_ROLES},
        )

    def __post_init__(self) -> None:
        chosen = [self.long, self.vector, self.top_k, self.top_k_columns, self.has_affix]
        conflicts = {
            "Give only one of --long, --vector, --top-k, --top-k-columns and --prefix/--suffix.": (
                sum(map(bool, chosen)) > 1
            ),
            "--features does not go with --long, --prefix or --suffix.": (
                self.features and (self.long or self.has_affix)
            ),
            "--exclude is for tables with one column per feature.": self.exclude and not self.wide,
            "--vector needs the names of its values in --features.": self.vector
            and not self.features,
            "--row needs --long.": self.row and not self.long,
            "--bias needs --vector.": self.bias and not self.vector,
            "--class needs --vector or --model.": self.output and not (self.vector or self.model),
            "--background, --categorical, --sample and --trust-pickle need --model.": not self.model
            and (self.background or self.categorical or self.sample or self.trust_pickle),
            "--missing-value needs --model.": self.missing_value is not None and not self.model,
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
    def model_files(self) -> list[tuple[str | None, str]]:
        """Each `--model`'s version, if it has a name, and its file."""
        files: list[tuple[str | None, str]] = []
        for given in self.model:
            name, _, path = given.partition("=")
            is_named = name and path and not Path(given).exists()
            files.append((name, path) if is_named else (None, given))
        if len(files) > 1 and any(name is None for name, _ in files):
            raise RegimelensError(
                "Name each of several models, like --model champion=a.json --model "
                "challenger=b.json."
            )
        return files

    @property
    def has_versions(self) -> bool:
        """Whether the models have names, which are then regimes."""
        return any(name for name, _ in self.model_files)

    @property
    def has_affix(self) -> bool:
        """Whether a prefix or a suffix marks the features."""
        return bool(self.prefix or self.suffix)

    @property
    def by_period(self) -> bool:
        """Whether time is cut into regimes."""
        return bool(self.every or self.period)

    @property
    def labels(self) -> list[str]:
        """The columns whose text must stay as typed."""
        others = (*self.cluster, *self.by, self.row, self.long[0] if self.long else None)
        return [*self.regime, *filter(None, others)]

    @property
    def numbers(self) -> list[str]:
        """The columns that must hold numbers, other than those of single features."""
        others = (self.long[1] if self.long else None, _number_or_text(self.base or ""))
        return [*self.numeric_roles.values(), *(name for name in others if isinstance(name, str))]

    @property
    def roles(self) -> list[str]:
        """All the columns that flags name, other than features."""
        others = filter(None, (self.time, self.vector, self.top_k, self.outcome))
        return [*self.labels, *others, *self.numbers]

    def given(self) -> list[str]:
        """The names of the flags that were not left at their defaults."""
        defaults = type(self)()
        own = [
            each.name for each in fields(self) if each.name not in ("numeric_roles", "passed_on")
        ]
        changed = [name for name in own if getattr(self, name) != getattr(defaults, name)]
        return [*changed, *self.numeric_roles, *self.passed_on]

    def matched(self, columns: Sequence[str]) -> Self:
        """Split lists at commas, and spell each name as its column does."""

        def one(name: str | None) -> str | None:
            return name and match_name(name, columns)

        def each(names: Sequence[str]) -> list[str]:
            return [match_name(name, columns) for name in names]

        features = split_lists(self.features, columns)
        return replace(
            self,
            regime=each(self.regime),
            features=each(features) if self.wide else features,
            exclude=each(split_lists(self.exclude, columns)),
            confirm=each(split_lists(self.confirm, columns)),
            categorical=each(split_lists(self.categorical, columns)),
            long=self.long and each(self.long),
            cluster=each(self.cluster),
            by=each(self.by),
            time=one(self.time),
            row=one(self.row),
            vector=one(self.vector),
            top_k=one(self.top_k),
            outcome=one(self.outcome),
            base=one(self.base),
            numeric_roles={role: match_name(x, columns) for role, x in self.numeric_roles.items()},
        )

    def arguments(self, values: Mapping[str, Any], *, needs_regime: bool = True) -> dict[str, Any]:
        """The keywords of `summarize`, `diagnose` or `sql.render`, without those that are None.

        Args:
            values: The keywords that say where the SHAP values are, or which model makes them.
            needs_regime: Whether to raise if no flag says what the regimes are.
        """
        has_regime = bool(self.regime) or self.by_period
        arguments = {
            "regime": self._regime()
            if has_regime or (needs_regime and not self.has_versions)
            else None,
            "time": self.time if self._depend_in_time else False,
            "cluster": list(self.cluster) or None,
            "by": list(self.by) or None,
            "missing": self.missing,
            "inputs": False if self.no_inputs else None,
            "outcome": self.outcome,
            "base": _number_or_text(self.base or ""),
            "about": self.scale and {"scale": self.scale},
            **self.numeric_roles,
            **self.passed_on,
            **values,
        }
        return {name: value for name, value in arguments.items() if value is not None}

    def without_outcomes(self) -> Self:
        """The flags for a diagnosis, which reads only inputs and SHAP values."""
        return replace(self, outcome=None, base=None, scale=None, by=())

    def counting_arguments(self, layout: Any) -> dict[str, Any]:
        """The keywords of `regime_sample_sizes`."""
        return {"regime": self._regime(), "features": layout, "missing": self.missing}

    @property
    def values_affect_counts(self) -> bool:
        """Whether the SHAP values must be read even to count the rows."""
        return not self.wide or self.missing == "drop"

    def shap_values(self, layout: Any, columns: Sequence[str]) -> dict[str, Any]:
        """The `values` of `arguments`, for a table of these columns that holds SHAP values."""
        # With an affix, a group's members are named without it, and so are no columns.
        members = () if self.has_affix else columns
        return {"features": layout, "groups": self.groups(members), "output": self._output()}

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

    def _regime(self) -> list[Any]:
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
            ranges.setdefault(label or span, []).append(
                [_number_or_text(end) for end in span.split("..", 1)]
            )
        return periods(
            self.time,
            ranges or None,
            every=self.every,
            time_zone=self.time_zone,
            outside=self.outside,
        )

    @property
    def _depend_in_time(self) -> bool:
        """Periods need a time, so beside clusters it takes --panel to say that it matters too."""
        return not self.no_time and (self.panel or not (self.cluster and self.by_period))

    def groups(self, columns: Sequence[str] = ()) -> dict[str, list[str]] | None:
        """The library's `groups`."""
        groups: dict[str, list[str]] = {}
        for given in self.group:
            name, _, members = given.partition("=")
            if not name or not members:
                raise RegimelensError(f"Write --group like colour=is_red,is_blue, not {given!r}.")
            groups.setdefault(name, []).extend(
                match_name(x, columns) for x in split_lists([members], columns)
            )
        return groups or None

    def _output(self) -> Output:
        """The library's `output`."""
        if self.output is None:
            return None
        if self.output != "sum" and not self.output.isdecimal():
            raise RegimelensError(f"--class is a position from 0, or sum, not {self.output!r}.")
        return "sum" if self.output == "sum" else int(self.output)


def flag_name(name: str) -> str:
    """The flag that a command receives under this name."""
    renamed = {"output": "--class", "inputs": "--no-inputs", "about": "--scale"}
    return renamed.get(name, f"--{name.replace('_', '-')}")


def accepted_by(function: Callable[..., Any], arguments: dict[str, Any]) -> dict[str, Any]:
    """The arguments, once it is clear that no flag among them is foreign to a library function."""
    if foreign := [name for name in arguments if name not in signature(function).parameters]:
        raise RegimelensError(f"{flag_name(foreign[0])} does not apply here. Leave it out.")
    return arguments


def _is_given(value: Any) -> bool:
    """Whether an option has another value than those that click gives one that was left out."""
    return value is not None and value is not False and value != ()


def split_lists(given: Sequence[str], columns: Sequence[str]) -> list[str]:
    """A value is a list, unless it is the whole name of a column."""
    lists = ([text] if text in columns else [x.strip() for x in text.split(",")] for text in given)
    return [name for names in lists for name in names]


def _number_or_text(text: str) -> str | float | None:
    """A number if that is what was typed, and None if nothing was."""
    try:
        return float(text)
    except ValueError:
        return text.strip() or None
