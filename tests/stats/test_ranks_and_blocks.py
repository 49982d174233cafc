import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy import stats

import regimelens as rl
from regimelens._stats.ranks import average_ranks
from regimelens._stats.variance import holm


@given(arrays(float, array_shapes(max_side=6), elements=st.integers(-3, 3).map(float)))
def test_ranks_are_scipys(values):
    np.testing.assert_array_equal(average_ranks(values), stats.rankdata(-values, axis=-1))


def test_holm_skips_tests_that_were_not_made():
    adjusted = holm(np.array([0.04, np.nan, 0.01, 0.03, 0.6]))
    np.testing.assert_allclose(adjusted, [0.09, np.nan, 0.04, 0.09, 0.6])


@given(st.lists(st.tuples(st.integers(-60, 60), st.integers(1, 400)), min_size=1, max_size=4))
def test_bursts_of_any_scale_fill_enough_slices(bursts):
    times = np.concatenate([2.0**power * (1 + np.arange(rows) / 512) for power, rows in bursts])
    summary = rl.summarize(np.ones((len(times), 1)), regime=np.zeros(len(times)), time=times)
    assert min(len(set(times)), 256) <= len(summary.to_frame()) < 512
