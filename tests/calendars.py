"""Awkward times, and the labels of their periods by Python's own arithmetic."""

from collections import Counter
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

LENGTHS = ["1h", "6h", "3d", "2w", "2mo", "6mo", "2y"]
CUTS = [
    ("1h", "America/New_York"),
    ("1h", "Asia/Kathmandu"),
    ("2h", "Australia/Lord_Howe"),
    ("6h", "UTC"),
    ("3d", "America/New_York"),
    ("2w", "UTC"),
    ("4mo", "Asia/Kathmandu"),
    ("2y", "UTC"),
]
# Around 1970, the turn of a year of 53 weeks, and the clock changes of New York and Lord Howe.
_STARTS = [(1969, 12, 28, 22), (1969, 12, 31, 21), (2020, 12, 31, 17), (2024, 3, 10, 5)]
_STARTS += [(2024, 4, 6, 13), (2024, 4, 30, 17), (2024, 10, 5, 14), (2024, 11, 3, 4)]
INSTANTS = [
    datetime(*start, tzinfo=UTC) + timedelta(minutes=45 * step, microseconds=early)
    for start in _STARTS
    for step in range(6)
    for early in (-1, 0)
]


def on_the_wall(zone):
    return [time.astimezone(ZoneInfo(zone)).replace(tzinfo=None) for time in INSTANTS]


def label_of(time, every):
    unit = every.lstrip("0123456789")
    count = int(every.removesuffix(unit))
    if unit == "h":
        start = f"{time:%Y-%m-%d} {time.hour - time.hour % count:02}:00"
    elif unit == "d":
        start = f"{time - (time - datetime(1970, 1, 1)) % timedelta(days=count):%Y-%m-%d}"
    elif unit == "w":
        start = f"{time - (time - datetime(1969, 12, 29)) % timedelta(weeks=count):%G-W%V}"
    elif unit == "mo":
        start = f"{time.year}-{max(x for x in range(1, 13, count) if x <= time.month):02}"
    else:
        start = time.year - time.year % count
    return f"{start} ({every})"


def expected_sizes():
    """The rows of each regime, with all of `CUTS` as its keys."""
    keys = [[label_of(time, every) for time in on_the_wall(zone)] for every, zone in CUTS]
    return Counter(map(" / ".join, zip(*keys, strict=True)))
