"""Summaries and explanations that strain a figure."""

from datetime import date
from functools import cache

import numpy as np
import polars as pl
import pytest

import regimelens as rl
from tests.support import series

SCRIPT = "</script><img src=x onerror=alert(1)>"
MARKUP = "$a$ %{x} <b>b</b> &amp;"


@cache
def ordinary():
    return rl.summarize(series(), regime="r", time="t")


@cache
def awkward():
    """Names that look like code or numbers; an unused feature, an empty regime, a single row."""
    values = np.random.default_rng(0).normal(size=(701, 4)) * [3, 2, 1, 0]
    values[300:400] = 0
    values[400:, 0] *= 3
    labels = ["2024"] * 300 + ["1.10"] * 100 + ["<i>%{y}$z$"] * 300 + ["=1+1"]
    return rl.summarize(values, features=[SCRIPT, MARKUP, "1.10", "2024"], regime=labels)


@cache
def large():
    """200 features in 36 periods, with long names that differ only in the middle.

    Feature 150 is slight overall but leads period 30, and the last period has six rows.
    """
    period = np.repeat(np.arange(36), 120)[:-114]
    values = np.random.default_rng(0).normal(size=(len(period), 200)) / np.arange(1, 201)
    values[period == 30, 150] *= 200
    frame = pl.DataFrame(values, schema=[long_name(j) for j in range(200)]).with_columns(
        r=pl.Series([f"Northern European retail book, vintage {i:02} (restated)" for i in period]),
        t=pl.int_range(len(period)),
    )
    return rl.summarize(frame, regime="r", time="t")


@cache
def months(backward=False, form="%Y-%m"):
    """36 months as text. `early` triples in July 2022, and `late` jumps in December 2024."""
    month = np.repeat(np.arange(36), 400)
    values = np.random.default_rng(0).normal(size=(len(month), 4)) * [4, 3, 1, 0.5]
    values[month >= 6, 2] *= 3
    values[month == 35, 3] *= 2.4
    labels = np.array([date(2022 + m // 12, m % 12 + 1, 1).strftime(form) for m in range(36)])[
        month
    ]
    step, features = -1 if backward else 1, ["big", "middle", "early", "late"]
    return rl.summarize(values[::step], features=features, regime=labels[::step], backend="polars")


def long_name(j):
    return f"CUSTOMER_rolling_average_balance_{j}_in_reporting_currency_over_90_days"


@cache
def cut():
    """Each row reports only its two largest values."""
    values = np.random.default_rng(0).normal(size=(400, 4)) * [5, 3, 2, 1]
    rows = [
        [{"feature": "abcd"[j], "attribution": row[j]} for j in np.argsort(-abs(row))[:2]]
        for row in values
    ]
    frame = pl.DataFrame({"r": ["x", "y"] * 200, "top": rows})
    with pytest.warns(rl.RegimelensWarning):
        return rl.summarize(frame, regime="r", features=rl.layouts.top_k("top"))


@cache
def zeros():
    return rl.summarize(np.zeros((40, 1)), regime=["a", "b"] * 20)


@cache
def alone():
    return rl.summarize(np.random.default_rng(0).normal(size=(60, 2)), regime=["all"] * 60)


def explanation(values, names=None, base=10.0, data=None):
    values = np.array(values, dtype=float)
    return rl.Explanation(
        values=values,
        base_values=np.full(len(values), base),
        feature_names=names or list("abcdefgh"[: values.shape[1]]),
        data=data,
        method="exact",
    )


def noise(rows, regimes):
    values = np.random.default_rng(0).normal(size=(rows * regimes, 3)) * [3, 2, 1]
    return rl.summarize(values, regime=np.repeat(np.arange(regimes), rows))
