"""Regimes whose features are known multiples of those of the first."""

import numpy as np
import polars as pl

import regimelens as rl

SCALE = np.geomspace(1, 0.05, 8)


def regimes(*factors, rows=2000, mean=0.5, **options):
    """A regime for each set of factors, after one without any."""
    rng = np.random.default_rng(0)
    values = [(rng.normal(size=(rows, 8)) + mean) * SCALE * factor for factor in (1, *factors)]
    labels = pl.Series(np.repeat(range(len(values)), rows))
    return rl.summarize(np.concatenate(values), regime=labels, **options)


def one(place, factor, others=1):
    return np.where(np.arange(8) == place, factor, others)
