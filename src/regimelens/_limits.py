"""The stated limits. docs/limits.md gives the reasons."""

from ._errors import RegimelensError

MAX_REGIMES = 100_000
MAX_FEATURES = 20_000
MAX_PAIRS = 100_000
MAX_PAIR_CELLS = 5_000_000
MAX_RANK_TESTS = 500_000_000


def check_limit(found: int, limit: int, what: str, remedy: str, *, exact: bool = True) -> None:
    """Refuse a job of `found` units (or more, if not `exact`) that passes its limit."""
    if found > limit:
        count = f"{found:,}" if exact else f"more than {limit:,}"
        raise RegimelensError(f"This takes {count} {what}; the limit is {limit:,}. {remedy}")
