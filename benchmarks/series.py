"""How findings fare on time series whose truth is known.

Everything goes through the public API. `python -m benchmarks.series [RUNS]` prints the tables of
docs/error-rates.md.
"""

import sys
from datetime import date

import numpy as np
import polars as pl

import regimelens as rl
from benchmarks.calibration import on_all_cores
from benchmarks.findings import persistent, print_table

MONTHS = pl.date_range(date(2022, 1, 1), date(2024, 12, 1), "1mo", eager=True)
MINOR, STEP = 150, 24


def changes(table):
    return table.filter(pl.col("kind") != "none")


def ordinary_days(case, seed):
    """20 days of 1,000 rows and 10 features, each with a shock of 10% a day."""
    rng = np.random.default_rng([seed, 0])
    day = np.repeat(np.arange(20), 1000)
    values = (rng.normal(size=(len(day), 10)) + 0.5) * np.geomspace(1, 0.05, 10)
    values *= np.exp(0.1 * rng.normal(size=(20, 10)))[day]
    dates = pl.Series(np.datetime64("2024-03-01") + day)
    blocks = {"time": dates} if case == "rows share one date" else {}
    plain = rl.summarize(values, regime=dates, **blocks)
    values[day == 12, 0] *= 3
    tripled = rl.summarize(values, regime=dates, **blocks).findings(consecutive=True)
    return {
        "any finding: neighbours": len(changes(plain.findings(consecutive=True))) > 0,
        "any finding: all pairs": len(changes(plain.findings())) > 0,
        "one day × 3 is named": "x0" in changes(tripled)["feature"],
    }


def months(case, seed):
    """200 features over 36 months. The one that changes holds 0.15% of the importance."""
    rng, rows = np.random.default_rng([seed, 1]), int(case.split()[0])
    month = np.repeat(np.arange(len(MONTHS)), rows)
    noise = rng.normal(size=(len(month), 200)) * np.geomspace(1, 0.05, 200)

    def found(factors):
        summary = rl.summarize(noise * factors[month], regime=MONTHS.gather(month))
        return changes(summary.findings(consecutive=True))

    def own_lines(course):
        factors = np.ones((len(MONTHS), 200))
        factors[:, MINOR] = course
        return found(factors).filter(feature=f"x{MINOR}")

    step = own_lines(np.where(np.arange(len(MONTHS)) >= STEP, 3, 1))
    drift = own_lines(np.linspace(1, 2, len(MONTHS)))
    spell = own_lines(3 ** np.sin(np.linspace(0, np.pi, len(MONTHS))))
    shocks = np.exp(0.1 * persistent(rng, len(MONTHS), 200, 0.5))
    return {
        "× 3: named once, within a month": len(step) == 1
        and step["since"][0] in MONTHS[STEP - 1 : STEP + 2].to_list(),
        "drift to × 2: named as one": drift["since"].to_list() == [MONTHS[0]],
        "slowly to × 3 and back: named as a spell": spell["until"].count() == 1,
        "AR(1) 0.5 alone: any finding": len(found(shocks)) > 0,
    }


def wandering(case, seed):
    """8 features of 400 rows a period, whose logarithms are AR(1) at 0.8 and do nothing else."""
    rng, (periods, spread) = np.random.default_rng([seed, 3]), case.split()[::4]
    period = np.repeat(np.arange(int(periods)), 400)
    level = np.exp(float(spread) * persistent(rng, int(periods), 8, 0.8))
    values = rng.normal(size=(len(period), 8)) * level[period]
    found = changes(rl.summarize(values, regime=pl.Series(period)).findings(consecutive=True))
    return {"any finding": len(found) > 0, "a spell": found["until"].count() > 0}


def years(case, seed):
    """Two years of 10 rows a day. The seasons multiply 8 features by up to 2 either way."""
    rng, phi = np.random.default_rng([seed, 2]), float(case.split()[1])
    day = np.repeat(np.arange(730), 10)
    cycle = np.log(2) * np.cos(2 * np.pi * day[:, None] / 365 + np.arange(8))
    level = np.exp(cycle + 0.2 * persistent(rng, 730, 8, phi)[day])
    values = (rng.normal(size=(len(day), 8)) + 0.5) * level
    dates = pl.Series(np.datetime64("2022-01-01") + day)

    def named(values, regime):
        return changes(rl.summarize(values, regime=regime, time=dates).findings())["feature"]

    raised = values * np.where((day[:, None] >= 365) & (np.arange(8) == 2), 1.5, 1)
    season = dates.dt.month().replace_strict(
        {12: "winter", 1: "winter", 6: "summer", 7: "summer"}, default="other"
    )
    seasons = rl.summarize(values, regime=season, time=dates).findings(baseline="winter")
    return {
        "any finding": len(named(values, dates.dt.year())) > 0,
        "× 1.5 is named": "x2" in named(raised, dates.dt.year()),
        "winter differs from summer": len(changes(seasons).filter(regime_b="summer")) > 0,
    }


def main(runs=200):
    with on_all_cores() as apply:
        print_table(ordinary_days, ["rows independent", "rows share one date"], runs, apply)
        print_table(months, ["400 rows a month", "100 rows a month"], runs // 2, apply)
        cases = [f"{n} periods with sd {spread}" for n in (12, 36) for spread in (0.1, 0.3)]
        print_table(wandering, cases, runs, apply)
        print_table(years, ["AR(1) 0", "AR(1) 0.7", "AR(1) 0.9"], runs, apply)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
