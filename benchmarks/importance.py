"""`per_regime_importance` against hand-written queries and regime-shap."""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import pandas as pd
import polars as pl
from regime_shap import compare

import regimelens as rl
from benchmarks.data import assert_agree, by_hand, features_of, fetched, in_duckdb, make
from benchmarks.harness import Result, at_most, faster, in_own_process, race, show


def ours(frame):
    if isinstance(frame, tuple):
        return rl.per_regime_importance(*frame)
    return fetched(rl.per_regime_importance(frame, regime="regime"))


def as_arrays(frame):
    names = features_of(frame)
    return frame[names].to_numpy(order="c"), names, pd.Series(frame["regime"].to_list())


ENGINES = {
    "Polars": lambda frame: frame,
    "lazy Polars": pl.DataFrame.lazy,
    "DuckDB": in_duckdb,
    "pandas": pl.DataFrame.to_pandas,
    "PyArrow": pl.DataFrame.to_arrow,
    "NumPy": as_arrays,
}


def against_hand(work, frame, limit):
    assert_agree(ours(frame), by_hand(frame))
    return at_most(
        work, *race(partial(ours, frame), partial(by_hand, frame), rounds=9), "hand-written", limit
    )


def against_regime_shap(work, arrays, least, rounds):
    results = []
    seconds = race(lambda: results.append(compare.per_regime_importance(*arrays)), rounds=rounds)
    pd.testing.assert_frame_equal(ours(arrays), results[0], rtol=1e-10)
    return faster(work, *race(partial(ours, arrays)), *seconds, "regime-shap", least)


def main_job():
    for order in ("shuffled", "sorted"):
        frame = make(shuffled=order == "shuffled")
        yield against_hand(f"Polars, {order}", frame, 1.25)
        yield against_hand(f"DuckDB, {order}", in_duckdb(frame), 1.25)
        with TemporaryDirectory() as folder:
            frame.write_parquet(path := str(Path(folder, "shap.parquet")))
            yield against_hand(f"Polars from Parquet, {order}", pl.scan_parquet(path), 1.25)
            yield against_hand(f"DuckDB from Parquet, {order}", duckdb.read_parquet(path), 1.25)
        yield against_hand(f"pandas, {order}", frame.to_pandas(), 0.6)
        yield against_regime_shap(f"NumPy, {order}", as_arrays(frame), 15, rounds=2)


def memory():
    for engine in ("pandas", "NumPy"):
        setup = (
            "from benchmarks.importance import ENGINES, make, ours\n"
            f"convert = ENGINES[{engine!r}]\n"
            "ours(convert(make(1000))); made = make(); data = convert(made)"
        )
        extra = in_own_process(setup, "ours(data)")["extra"]
        part = extra * 2**20 / (2_000_000 * 50 * 8)
        yield Result(
            f"{engine}, extra memory",
            f"{part:.0%} of the input ({extra:.0f} MB)",
            "< 25%",
            part < 0.25,
        )


def many_regimes():
    few, many = make(), make(regimes=1000)
    for engine in ("Polars", "DuckDB", "pandas", "NumPy"):
        frames = [ENGINES[engine](frame) for frame in (many, few)]
        seconds = race(*(partial(ours, frame) for frame in frames))
        yield at_most(f"1,000 regimes, {engine}", *seconds, "our time for 8", 2)
    yield against_regime_shap("1,000 regimes, NumPy", as_arrays(many), 100, rounds=1)


def many_features():
    narrow, wide = make(), make(20_000, 5000)
    expected = by_hand(wide)
    for engine, convert in ENGINES.items():
        frames = [convert(frame) for frame in (wide, narrow)]
        assert_agree(ours(frames[0]), expected)
        seconds = race(*(partial(ours, frame) for frame in frames), rounds=3)
        result = at_most(f"5,000 features, {engine}", *seconds, "our time for 50", 5)
        if not result.met and engine != "NumPy":
            (theirs,) = race(partial(by_hand, frames[0]), rounds=3)
            measured = (
                f"{result.measured}; {seconds[0] / theirs:.2f}× hand-written ({theirs:.3g} s)"
            )
            result = Result(result.work, measured, "≤ 5×, or ahead", seconds[0] < theirs)
        yield result


def run():
    for part in (main_job, memory, many_regimes, many_features):
        yield from part()


if __name__ == "__main__":
    show(run())
