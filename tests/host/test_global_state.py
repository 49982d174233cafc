"""Explaining a model leaves the settings of the process as they were."""

import logging
import os
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np
import polars as pl
import pytest
import sklearn
import xgboost

import regimelens as rl
from tests.shapley.examples import FRAME, TREES, Y, tree_model


def settings():
    return {
        "warnings": (list(warnings.filters), warnings.showwarning),
        "logging": (logging.root.level, list(logging.root.handlers), logging.root.manager.disable),
        "streams": (sys.stdout, sys.stderr),
        "environment": dict(os.environ),
        "numba": (numba.config.NUMBA_NUM_THREADS, numba.config.CACHE_DIR),
        "libraries": (sklearn.get_config(), xgboost.get_config(), np.geterr()),
    }


@pytest.fixture
def restless_threads():
    usual = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(usual)


@pytest.mark.usefixtures("restless_threads")
@pytest.mark.parametrize("library", TREES)
def test_six_threads_change_no_setting(library):
    model, rows = tree_model(library).fit(FRAME, Y), pl.from_pandas(FRAME[:8])
    expected = rl.explain(model, rows).values  # Whatever a library sets on import is set now.
    before = settings()
    with ThreadPoolExecutor(6) as pool:
        found = list(pool.map(lambda _: rl.explain(model, rows).values, range(60)))
    assert settings() == before
    assert all((values == expected).all() for values in found)
