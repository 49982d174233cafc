"""Just past each stated limit there is a clear refusal, and just short of it a result."""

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
