"""How often segments are named rightly and wrongly, and what `by` costs.

Everything is seeded, and goes through the public API. `python -m benchmarks.segments [PART ...]`
prints the figures of docs/error-rates.md. The parts are `locate`, `findings`, `monitor`, `scan` and
`night`. `--runs` sets the number of simulations. `--flights FILE` adds an outage at one airport.
"""

import argparse
import tempfile
import time
from datetime import timedelta
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np
import polars as pl

import regimelens as rl
from benchmarks.findings import persistent
from benchmarks.harness import Result, at_most, show
from benchmarks.history import FIRST_DAY
from benchmarks.history import night as nightly

ROWS, CLUSTER = 20_000, 20
WEIGHTS = [1.0, 0.8, 0.6, 0.4, 0.2]
COLUMNS = ["region", "channel", "tier", "office"]
DEPENDENCE = {"independent": {}, "clustered": {"cluster": "id"}, "AR(1) 0.8": {"time": "t"}}
DAYS = rl.periods("day", every="1d")
LEVEL, PAIR = "region = 7", "region = 7 & channel = 1"


def regime(rng, rows, label, change=None):
    """Segments differ in their usual importance. `office` is `region` in 80% of the rows."""
    region, tier = rng.integers(50, size=ROWS), rng.integers(3, size=ROWS)
    channel = rng.choice(4, ROWS, p=[0.1, 0.2, 0.3, 0.4] if change == "mix" else None)
    office = np.where(rng.random(ROWS) < 0.8, region, rng.integers(50, size=ROWS))
    z = persistent(rng, ROWS, len(WEIGHTS), 0.8 if rows == "AR(1) 0.8" else 0)
    if rows == "clustered":
        z = (z + rng.normal(size=(ROWS // CLUSTER, len(WEIGHTS))).repeat(CLUSTER, 0)) / 2**0.5
    usual = np.array([0.6, 1, 1.2, 1.6])[channel] * (0.9 + 0.2 * np.sin(region - 7) + 0.1 * tier)
    values = z * WEIGHTS * usual[:, None]
    factors = {
        "level": np.where(region == 7, 1.5, 1),
        "pair": np.where((region == 7) & (channel == 1), 2, 1),
        "uniform": 1.3,
    }
    values[:, 0] *= factors.get(change, 1)
    t = label * ROWS + np.arange(ROWS)
    return pl.DataFrame(values, [f"x{j}" for j in range(len(WEIGHTS))]).with_columns(
        r=label, t=t, id=t // CLUSTER, region=region, channel=channel, tier=tier, office=office
    )


def two_regimes(rows, change, seed):
    rng = np.random.default_rng(seed)
    frame = pl.concat([regime(rng, rows, 0), regime(rng, rows, 1, change)])
    features = [f"x{j}" for j in range(len(WEIGHTS))]
    return rl.summarize(frame, regime="r", by=COLUMNS, features=features, **DEPENDENCE[rows])


def located(rows, change, seed):
    """The segments that are named, and the other kinds of change."""
    table = two_regimes(rows, change, seed).locate(of="x0").filter(pl.col("kind") != "none")
    return table["segment"].fill_null(table["kind"]).to_list()


def rate(work, outcomes, *, least=None, most=None):
    found = np.mean(outcomes)
    measured = f"{found:.1%} of {len(outcomes)}"
    if least is not None:
        return Result(work, measured, f"≥ {least:.0%}", found >= least)
    if most is not None:
        return Result(work, measured, f"≤ {most:.0%}", found <= most)
    return Result(work, measured)


def locate(runs):
    seeds = range(runs)
    for rows in DEPENDENCE:
        cases = {
            "A level of 2% × 1.5 is exactly what is named": ("level", LEVEL, 0.75),
            "A pair of 0.5% × 2, likewise": ("pair", PAIR, 0.75 if rows == "independent" else None),
            "A uniform change is told as such": ("uniform", "everywhere", 0.95),
            "A change of mix is told as such": ("mix", "mix", 0.95),
        }
        for work, (change, truth, least) in cases.items():
            exact = [located(rows, change, seed) == [truth] for seed in seeds]
            yield rate(f"{work}, {rows}", exact, least=least)
        named = [any("=" in x for x in located(rows, None, seed)) for seed in seeds]
        yield rate(f"A segment is named without a change, {rows}", named, most=0.05)


def findings(runs):
    seeds = range(runs)
    for rows in DEPENDENCE:
        tables = [two_regimes(rows, None, seed).findings() for seed in seeds]
        found = [(table["kind"] != "none").any() for table in tables]
        yield rate(f"Any finding without a change, {rows}", found, most=0.07)
    tables = [two_regimes("independent", "level", seed).findings() for seed in seeds]
    exact = [table.select("feature", "segment").rows() == [("x0", LEVEL)] for table in tables]
    yield rate("A level of 2% × 1.5 is the one finding, independent", exact)


def processor_seconds(call):
    start = time.process_time()
    call()
    return time.process_time() - start


def scan(runs):
    rng, count = np.random.default_rng(0), 2_000_000
    features = [f"x{j}" for j in range(50)]
    rows = pl.DataFrame({name: rng.normal(size=count) for name in features}).with_columns(
        t=np.arange(count),
        r=np.arange(count) * 2 // count,
        region=pl.Series([f"region {n}" for n in range(50)]).gather(rng.integers(50, size=count)),
    )
    sources = {"Polars": rows, "lazy Polars": rows.lazy()}
    for engine, source in sources.items():
        for what, options in {"independent rows": {}, "with a time": {"time": "t"}}.items():
            call = partial(rl.summarize, source, regime="r", features=features, **options)
            both = [partial(call, by="region"), call]
            ours, plain = np.min([[*map(processor_seconds, both)] for _ in range(4)], axis=0)
            work = f"Processor time by 50 levels, 2M × 50, {engine}, {what}"
            yield at_most(work, ours, plain, "without", 2)


def days(rng, count, features, each=20, segments=20):
    """Log importances have AR(1) shocks of sd 0.1: of each day, and of each segment's features."""
    shocks = persistent(rng, count, segments * features, 0.5).reshape(count, segments, features)
    scale = np.exp(0.1 * (shocks + persistent(rng, count, 1, 0.5)[:, :, None]))
    sizes = rng.poisson(each * np.geomspace(3, 0.5, segments), (count, segments))
    day, region = np.divmod(np.arange(sizes.size).repeat(sizes.ravel()), segments)
    inputs = rng.normal(size=(len(day), features))
    values = inputs * scale[day, region] * np.geomspace(1, 0.1, features)
    names = [f"x{j}" for j in range(features)]
    return pl.DataFrame(
        np.hstack([inputs, values]), [*names, *(f"shap_{x}" for x in names)]
    ).with_columns(day=FIRST_DAY + day, region=region)


def monitor(runs):
    """A year after 182 days of reference, with the sums of five inputs."""
    alarmed = []
    for seed in range(runs):
        rows = days(np.random.default_rng(seed), 182 + 365, 5)
        table = rl.summarize(rows, regime=DAYS, by="region").monitor(182)
        alarmed.append((table["status"] == "alarm").any())
    yield rate("Twenty ordinary segments have a false alarm in a year", alarmed, most=0.1)


def night(runs):
    """Each day has 24 times, and the inputs stand beside their SHAP values."""
    rng = np.random.default_rng(0)
    rows = days(rng, 366, 50)
    rows = rows.with_columns(
        day=pl.col("day").cast(pl.Datetime)
        + pl.duration(hours=pl.Series(rng.integers(24, size=len(rows))))
    )
    is_tonight = pl.col("day") >= FIRST_DAY + 365
    with tempfile.TemporaryDirectory() as folder:
        history, tonight = Path(folder, "history"), Path(folder, "tonight.parquet")
        for month in rows.filter(~is_tonight).group_by(pl.col("day").dt.truncate("1mo")):
            rl.History(history).add(rl.summarize(month[1], regime=DAYS, by="region"))
        rows.filter(is_tonight).write_parquet(tonight)
        flags = ["--time", "day", "--every", "1d", "--by", "region", "--reference", "182"]
        cost = nightly(["regimelens", "monitor", str(history), str(tonight), *flags])
    work = "A night on a year of 20 segments × 50 features"
    yield Result(
        f"{work}: processor time", f"{cost['processor']:.1f} s", "< 15 s", cost["processor"] < 15
    )
    yield Result(f"{work}: peak memory", f"{cost['peak']:.0f} MB", "< 1 GB", cost["peak"] < 1000)


def outages(path):
    """`hour` is set to 0 at each airport in turn, from each of several days.

    The file has the columns `time`, `part` ("train", "reference" or "stream"), `segment`, `event`
    and `y`, and then the inputs. Those named `*_cat` are categories.
    """
    import lightgbm

    rows = pl.read_parquet(path)
    names, train = rows.columns[5:], rows.drop_nulls("y")
    categories = [name for name in names if name.endswith("_cat")]
    data = lightgbm.Dataset(
        train[names].to_numpy(),
        train["y"].to_numpy(),
        feature_name=names,
        categorical_feature=categories,
    )
    model = lightgbm.train({"num_leaves": 15, "verbose": -1, "num_threads": 1}, data, 60)
    rows = rows.filter(pl.col("part") != "train").with_columns(day=pl.col("time").dt.date())
    reference = rows.filter(part="reference")["day"].n_unique()
    summarize = partial(
        rl.summarize,
        regime=rl.periods("time", every="1d"),
        model=model,
        features=names,
        by="origin_cat",
    )
    named = []
    for start in rows.filter(part="stream")["day"].unique().sort()[5::45]:
        before = summarize(rows.filter(pl.col("day") < start))
        three = rows.filter(pl.col("day").is_between(start, start + timedelta(2)))
        for airport in range(3):
            broken = three.with_columns(pl.col("hour") * (pl.col("origin_cat") != airport))
            alarms = (
                before.merge(summarize(broken))
                .alarms(reference)
                .filter(kind="input", feature="hour")
            )
            named.append(alarms["segment"].to_list() == [f"origin_cat = {airport}"])
    yield rate("An outage at one airport is named, with its input, in three days", named, least=1)


PARTS = {"locate": locate, "findings": findings, "monitor": monitor, "scan": scan, "night": night}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(PARTS))
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--flights")
    given = parser.parse_args()
    results = [PARTS[part](given.runs) for part in given.parts]
    show(chain(*results, outages(given.flights) if given.flights else ()))
