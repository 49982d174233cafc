"""Just past each stated limit there is a clear refusal, and just short of it a result."""

import subprocess
import sys

import numpy as np
import pytest

import regimelens as rl


def test_too_many_regimes(quick_engine):
    def rows(regimes):
        return {"r": np.arange(regimes), "x": np.ones(regimes)}

    assert len(quick_engine.sizes(rows(100_000))) == 100_000
    for call in (quick_engine.sizes, quick_engine.importance, quick_engine.summarize):
        with pytest.raises(rl.RegimelensError, match="more than 100,000 regimes"):
            call(rows(100_001))


def test_too_many_features():
    assert len(rl.per_regime_importance(np.ones((2, 20_000)), None, [0, 0])) == 20_000
    with pytest.raises(rl.RegimelensError, match="20,001 features; the limit is 20,000"):
        rl.per_regime_importance(np.ones((2, 20_001)), None, [0, 0])


def test_too_many_sums():
    values = np.broadcast_to(1.0, (30_002, 2000))
    with pytest.raises(rl.RegimelensError, match="more than 30,000,000 sums"):
        rl.per_regime_importance(values, None, np.arange(30_002) // 2)


def test_fewer_blocks_come_before_a_refusal():
    values = np.random.default_rng(0).normal(size=(6000, 150))
    labels = np.r_[np.zeros(5000), 1 + np.arange(1000)]
    stored = rl.summarize(values, regime=labels, time=np.arange(6000)).to_frame()
    assert 64 <= stored[stored.regime == 0].block.nunique() < 128


def test_too_many_pairs():
    summary = rl.summarize(np.ones((448, 1)), regime=range(448))
    assert len(summary.changes(consecutive=True)) == 447
    for method in (summary.changes, summary.stability, summary.stability_matrix):
        with pytest.raises(rl.RegimelensError, match="100,128 pairs"):
            method()
    with pytest.raises(rl.RegimelensError, match="pairs × features"):
        rl.summarize(np.ones((101, 1000)), regime=range(101)).changes()


def test_too_many_rank_tests():
    with pytest.raises(rl.RegimelensError, match="rank tests"):
        rl.summarize(np.ones((6, 10_000)), regime=range(6)).importance()


# Each of these would take hours, or more memory than the cap, if it were not refused first.
OVERSIZED = """
import resource, sys, numpy as np, polars as pl, regimelens as rl

def rows(count, features, regimes):
    values = np.random.default_rng(0).normal(size=(count, features))
    return pl.DataFrame(values).with_columns(r=np.arange(count) % regimes)

def days(count, features, first=0):
    dated = (pl.col("r") + first).cast(pl.Date)
    return rl.summarize(rows(count, features, count).with_columns(dated), regime="r")

def model(inputs):
    assert len(inputs) <= 100, "The model was run on more than its background."
    return np.asarray(inputs).sum(axis=1)

def both(*shape):
    frame = rows(*shape)
    return frame.with_columns(pl.exclude("r").name.prefix("shap_"))

history = rl.History(sys.argv[1])
history.add(days(2000, 1))
held = int(open("/proc/self/statm").read().split()[5]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_DATA, (held + 2**30,) * 2)
for call in [
    lambda: days(5000, 2).findings(),
    lambda: rl.with_shap(rows(3000, 25, 1).lazy(), model),
    lambda: rl.with_shap(rows(2, 20_001, 1), model),
    lambda: rl.summarize(rows(200_000, 9, 200_000), regime="r", model=model, sample=5),
    lambda: rl.summarize(rows(9000, 25, 3), regime="r", model=model, sample=1000, method="exact"),
    lambda: rl.diagnose(rows(4000, 14, 2000), regime="r", baseline=0, model=model),
    lambda: rl.diagnose(rows(4000, 14, 2), regime="r", baseline="typo", model=model),
    lambda: rl.diagnose(both(100, 501, 2), regime="r", baseline=0),
    lambda: rl.diagnose(both(200_000, 30, 1000), regime="r", baseline=0),
    lambda: history.add(days(1, 20_000, first=2000)),
    lambda: history.add(days(1, 1, first=200_000)),
    lambda: days(20, 2).monitor(12, horizon=10**400),
    lambda: rl.detect_breaks(np.ones((300, 20_001)), time=range(300)),
]:
    try:
        call()
    except rl.RegimelensError as error:
        print(error)
"""
REFUSALS = [
    "12,497,500 pairs of regimes",
    "3,000 rows, 100 background rows and 26 players",
    "20,002 inputs",
    "more than 100,000 regimes",
    "3,000 rows, 100 background rows and 25 players",
    "2,000 regimes; the limit is 1,000",
    "no regime 'typo'",
    "501 inputs",
    "sums by block and bin",
    "more than 30,000,000 sums",
    "over 100,000 periods",
    "periods of horizon",
    "20,001 features",
]


@pytest.mark.skipif(sys.platform != "linux", reason="The cap on memory is Linux's.")
def test_each_entry_point_refuses_before_it_spends_time_or_memory(tmp_path):
    command = [sys.executable, "-c", OVERSIZED, str(tmp_path)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, check=False)
    assert done.returncode == 0, done.stderr
    for message, expected in zip(done.stdout.splitlines(), REFUSALS, strict=True):
        assert expected in message
