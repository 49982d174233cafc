"""Names are data, however many there are."""

import numpy as np
import pyarrow as pa
import pytest

import regimelens as rl
from tests.support import by_regime, close, read

NAMES = [
    "^a.*$",
    "ab",
    "x",
    "X",
    "*",
    "a.b",
    "`t`",
    'q"',
    "it's",
    "#1",
    "{0}",
    "key0",
    "block",
    "\\",
    " ",
    "é\n",
]


def test_any_string_names_a_feature(engine):
    data = {"^r.*$": ["a", "a"], **{name: [i, -i] for i, name in enumerate(NAMES, 1)}}
    expected = {"a": {name: i for i, name in enumerate(NAMES, 1)}}
    assert engine.importance(data, regime="^r.*$") == expected
    assert engine.importance(data, ["X", "^a.*$"], regime="^r.*$") == {"a": {"X": 4, "^a.*$": 1}}


def test_any_string_labels_a_regime(engine):
    labels = [*NAMES, "regime", "name", "column_0"]
    x = np.arange(1.0, len(labels) + 1)
    frame = engine.frame({"r": labels * 2, "x": [*x, *x], "y": [2.5] * 2 * len(x)})
    importance = rl.per_regime_importance(frame, regime="r")
    assert by_regime(importance) == {name: {"x": i, "y": 2.5} for i, name in enumerate(labels, 1)}
    ranks = by_regime(rl.per_regime_rankings(importance))
    assert {name: ranks[name]["x"] for name in labels} == dict(
        zip(labels, 1 + (x < 2.5), strict=True)
    )


def test_a_regime_called_feature_keeps_its_own_column(engine):
    data = {"r": ["feature"] * 2, "x": [1.0, 3.0]}
    with pytest.warns(rl.RegimelensWarning, match="'feature_'"):
        assert engine.importance(data, backend="polars") == {"feature_": {"x": 2}}


def test_duplicate_columns_are_refused(engine):
    if engine.name in ("polars", "lazy"):
        data, features = {"r": ["a", "a"], "x": [1.0, 2.0]}, ["x", "x"]
    else:
        data, features = pa.table([["a", "a"], [1.0, 2.0], [3.0, 4.0]], names=["r", "x", "x"]), None
    with pytest.raises(rl.RegimelensError, match=r"Duplicate.*'x'"):
        engine.importance(data, features)


def test_a_thousand_features(engine):
    values = np.random.default_rng(0).normal(size=(12, 1000))
    names = [f"f{j}" for j in range(1000)]
    data = {"r": ["a", "b"] * 6, **dict(zip(names, values.T, strict=True))}
    expected = {
        r: dict(zip(names, np.abs(values[i::2]).mean(0), strict=True)) for i, r in enumerate("ab")
    }
    assert engine.importance(data) == close(expected)
    table = read(engine.summarize(data).importance())
    np.testing.assert_allclose(table["std"][:1000], values[::2].std(axis=0, ddof=1), rtol=1e-10)


def test_a_null_in_a_wide_table_does_not_vanish(engine):
    data = {"r": ["a"] * 3, **{f"f{j}": [1.0, 3.0, None if j == 77 else 8.0] for j in range(100)}}
    with pytest.raises(rl.RegimelensError, match=r"in 'f77' \(1\)\. "):
        engine.importance(data)
    with pytest.warns(rl.RegimelensWarning, match="1 row"):
        assert set(engine.importance(data, missing="drop")["a"].values()) == {2}


def test_a_group_of_many_columns(engine):
    data = {"r": ["a"] * 2, **{f"f{j}": [1.0, -2.0] for j in range(600)}}
    assert engine.importance(data, groups={"all": list(data)[1:]}) == {"a": {"all": 900}}
