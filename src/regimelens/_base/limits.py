"""The stated limits. docs/limits.md gives the reasons."""

from .errors import RegimelensError

MAX_REGIMES = 100_000
MAX_FEATURES = 20_000
MAX_PAIRS = 100_000
MAX_PAIR_CELLS = 5_000_000
MAX_RANK_TESTS = 500_000_000
MAX_SUMS = 30_000_000
# Of `by`: its columns, the levels of one, and the combinations of a regime and a level of each.
MAX_SEGMENT_COLUMNS, MAX_LEVELS, MAX_CELLS = 6, 1_000, 1_000_000
# The most features whose products are summed: by a matrix product, and by an aggregate for each.
MAX_MULTIPLIED, MAX_MULTIPLIED_IN_SQL = 1_000, 56
MAX_HORIZON = 1_000_000
# Times and sums of weights between this and its inverse can be divided and squared in float64.
MAX_MAGNITUDE = 1e140
# An input beyond this counts as infinite, and so as missing. Its weighted square could overflow.
MAX_INPUT = 1e50


class TooManyGroupsError(RegimelensError):
    """A scan would return more regimes or sums than the limit. Fewer blocks may avoid that."""

    @classmethod
    def of_regimes(cls) -> "TooManyGroupsError":
        """The regime column is more like an id."""
        return cls(
            f"This takes more than {MAX_REGIMES:,} regimes; the limit is {MAX_REGIMES:,}. "
            "Check that the regime column is not an id, a measurement or a timestamp."
        )

    @classmethod
    def of_sums(cls) -> "TooManyGroupsError":
        """The result of the scan would be too large."""
        return cls(
            f"This takes more than {MAX_SUMS:,} sums (regimes × blocks × features), which is the "
            "limit. Check the regime column, or use fewer regimes or features."
        )


def check_limit(found: int, limit: int, what: str, remedy: str) -> None:
    """Refuse a job of `found` units that passes its limit."""
    if found > limit:
        raise RegimelensError(f"This takes {found:,} {what}; the limit is {limit:,}. {remedy}")


def check_time(time: float) -> None:
    """Refuse a time that is too large to be given its slice."""
    if abs(time) > MAX_MAGNITUDE:
        raise RegimelensError(
            f"Found the time {time:g}; the limit is ±{MAX_MAGNITUDE:g}. If it stands for an "
            "unknown time, make it null. Else rescale the times."
        )


def check_slice(width: float) -> None:
    """Refuse a slice of time that is too narrow to divide by."""
    if width < 1 / MAX_MAGNITUDE:
        raise RegimelensError(
            f"Times lie closer than {1 / MAX_MAGNITUDE:g}. Rescale or round them."
        )


def check_size(regimes: int = 0, sums: int = 0) -> None:
    """Refuse a summary that is too large."""
    if regimes > MAX_REGIMES:
        raise TooManyGroupsError.of_regimes()
    if sums > MAX_SUMS:
        raise TooManyGroupsError.of_sums()
