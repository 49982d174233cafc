"""SHAP tables, and the columns that people leave beside them."""

import numpy as np
import polars as pl
from scipy.special import expit

ROWS = 600


def shap_table(seed):
    """Two ordinary features, and a sparse, a tiny and an unused one."""
    rng = np.random.default_rng(seed)
    x, y, sparse, tiny = rng.normal(size=(4, ROWS))
    later = np.arange(ROWS) >= ROWS // 2
    values = {
        "x": x * np.where(later, 3, 1),
        "y": y + 0.3 * x,
        "sparse": sparse * (rng.random(ROWS) < 0.02),
        "tiny": tiny * 1e-9,
        "unused": np.zeros(ROWS),
    }
    return pl.DataFrame({"r": np.where(later, "b", "a"), **values})


def others(table, seed):
    """Columns that are no SHAP values, by name."""
    rng, total = np.random.default_rng(seed), table.drop("r").sum_horizontal().to_numpy()
    return {
        **dict.fromkeys(("id", "customer_id", "loan"), rng.permutation(ROWS) + 1000),
        "account": np.arange(ROWS, dtype=float),
        "defaulted": (rng.random(ROWS) < 0.1).astype(int),
        **dict.fromkeys(("intercept", "base_value", "offset"), np.full(ROWS, 500.0)),
        **dict.fromkeys(("prediction", "margin"), total + 500),
        "rounded": (total - 2).round(3),
        "risk": expit(total - 1),
        "saved": 45_000 + rng.random(ROWS),
    }


def with_others(seed):
    """A clean table, the same beside some other columns, and the names of those."""
    table, rng = shap_table(seed), np.random.default_rng(seed)
    columns = others(table, seed)
    names = list(
        dict.fromkeys([[*columns][seed % len(columns)], *rng.choice([*columns], seed % 3)])
    )
    dirty = table.with_columns(pl.Series(str(name), columns[name]) for name in names)
    return table, dirty.select(rng.permutation(dirty.columns).tolist()), [*map(str, names)]


def assert_clean_or_refused(call, seed):
    """`call` gives each feature's importance in regime b."""
    table, dirty, names = with_others(seed)
    expected = table.filter(r="b").drop("r").select(pl.all().abs().mean()).row(0, named=True)
    try:
        found = call(dirty)
    except ValueError as error:
        refusal = str(error)
    else:
        assert found.keys() == expected.keys(), names
        np.testing.assert_allclose([found[x] for x in expected], [*expected.values()], 1e-9)
        return
    assert any(f"'{name}'" in refusal for name in names), refusal
    assert not {*names} <= {"id", "customer_id", "intercept", "base_value", "prediction"}
