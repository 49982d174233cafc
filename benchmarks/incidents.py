"""How soon the monitor sees an input that breaks, and how often it alarms when none does.

    python -m benchmarks.incidents [--runs N]

The rows are the demo's: 44 flights a day for a year, with their weather and their model. Each run
deals the weeks out in a new order, so that no season is news, and takes half as the reference. Then
each fault strikes one input for a week.
"""

import argparse
import warnings
from importlib.resources import files

import lightgbm
import numpy as np
import polars as pl

import regimelens as rl
from benchmarks.harness import Result, show

DATA = files("regimelens") / "_data"
WEEKS, REFERENCE = 52, 182
MONDAY = pl.date(2013, 1, 7)
# The inputs that hold 2% of the importance or more.
NUMBERS = ("hour", "distance", "temperature", "humidity", "wind_speed")
FAULTS = {
    "Missing": lambda x: pl.lit(None),
    "Stuck at its median": lambda x: x.median(),
    "Set to 0": lambda x: pl.lit(0),
    "× 100": lambda x: x * 100,
    "÷ 100": lambda x: x / 100,
    "Sign reversed": lambda x: -x,
    "One standard deviation higher": lambda x: x + x.std(),
    "Given to other rows of the day": lambda x: x.reverse().over("day"),
    "The commonest label respelt": lambda x: x.replace("UA", "United"),
}


def dealt(rows, rng):
    """The rows with `day`, from 0, after whole weeks have changed places."""
    day = pl.col("departure").dt.ordinal_day() - 1
    week = (day // 7).replace_strict(range(WEEKS), rng.permutation(WEEKS))
    return rows.with_columns(day=7 * week + day % 7).drop("departure", "season")


def summary(rows, model, inputs):
    days = rows.with_columns(day=MONDAY + pl.duration(days="day"))
    regime = rl.periods("day", every="1d")
    return rl.summarize(days, regime=regime, time=False, model=model, inputs=inputs)


def one_run(rows, model, seed, inputs):
    """Whether the sound rows raise an alarm, and for each fault the days until one names it."""
    rng = np.random.default_rng(seed)
    rows, start = dealt(rows, rng), REFERENCE + int(rng.integers(28, 140))
    false_alarm = not summary(rows, model, inputs).alarms(REFERENCE).is_empty()
    earlier, delays = summary(rows.filter(pl.col("day") < start), model, inputs), {}
    for fault, change in FAULTS.items():
        name = "carrier" if "label" in fault else str(rng.choice(NUMBERS))
        for part in (1, 10):
            hit = pl.when(pl.int_range(pl.len()) % part == 0)
            week = rows.with_columns(hit.then(change(pl.col(name))).otherwise(name).alias(name))
            week = week.filter(pl.col("day").is_between(start, start + 6))
            table = earlier.merge(summary(week, model, inputs)).monitor(REFERENCE)[start:]
            named = np.flatnonzero(table["feature"].fill_null("") == name)
            delays[fault, part] = named[0] + 1 if len(named) else np.inf
    return false_alarm, delays


def run(runs):
    rows = pl.read_parquet(DATA / "demo_inputs.parquet").cast(dict.fromkeys(NUMBERS, pl.Float64))
    model = lightgbm.Booster(model_file=DATA / "flights_model.txt")
    for inputs, given in ((True, "With the inputs"), (False, "From SHAP values alone")):
        false_alarms, delays = zip(
            *(one_run(rows, model, x, inputs) for x in range(runs)), strict=True
        )
        yield Result(f"{given}: half-years with a false alarm", f"{sum(false_alarms)} of {runs}")
        for name, faults in {**{x: [x] for x in FAULTS if inputs}, "All faults": FAULTS}.items():
            whole, tenth = (
                np.array([[x[f, part] for f in faults] for x in delays]) for part in (1, 10)
            )
            measured = (
                f"{np.mean(whole == 1):.0%} that day, {np.mean(whole <= 7):.0%} in a week; "
                f"in a tenth of the rows {np.mean(tenth <= 7):.0%} in a week"
            )
            yield Result(f"{given}: {name}", measured)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--runs", type=int, default=40)
    with warnings.catch_warnings(action="ignore", category=rl.RegimelensWarning):
        show(run(parser.parse_args().runs))
