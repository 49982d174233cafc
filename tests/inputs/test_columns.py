import pandas as pd
import pytest

import regimelens as rl

BASE = {"r": ["a"] * 4, "x": [1.0, -3.0, 2.0, 2.0]}


def test_only_numeric_columns_without_a_role_are_features(engine):
    extras = {name: [9.0] * 4 for name in ("BiasTerm", "BASE_VALUE", "Unnamed: 0")}
    data = BASE | extras | {"note": list("wxyz"), "flag": [True] * 4}
    assert engine.importance(data) == {"a": {"x": 2}}


def test_an_integer_beside_floats_is_left_out_by_name_or_refused(engine):
    found = engine.importance(BASE | {"id": [1, 2, 3, 4], "unused": [0] * 4})
    assert found == engine.importance(BASE | {"unused": [0.0] * 4})
    with pytest.raises(rl.RegimelensError, match="'loan' would be ranked"):
        engine.importance(BASE | {"loan": [1, 2, 3, 4]})


def test_a_named_integer_feature_is_taken_at_its_word(engine):
    assert engine.importance(BASE | {"n": [1, 2, 3, 4]}, ["x", "n"]) == {"a": {"x": 2, "n": 2.5}}


@pytest.mark.parametrize(
    ("cells", "shown"), [(["0.5", "1e-3", "#N/A", "-2"], "#N/A"), (["1", "0,5", "2,5", "3"], "0,5")]
)
@pytest.mark.parametrize("features", [None, ["x", "y"]])
def test_a_damaged_feature_raises_with_its_first_bad_cell(engine, cells, shown, features):
    with pytest.raises(rl.RegimelensError, match=f"'y' is text.*first bad cell is '{shown}'"):
        engine.importance(BASE | {"y": cells}, features)


def test_a_pandas_column_of_numbers_and_one_word_is_damaged():
    frame = pd.DataFrame(BASE | {"y": [0.5, 1.5, "oops", 2.0]})
    with pytest.raises(rl.RegimelensError, match="first bad cell is 'oops'"):
        rl.per_regime_importance(frame, regime="r")


def test_a_table_without_numbers_says_so(engine):
    with pytest.raises(rl.RegimelensError, match="no numeric feature columns among 'r', 'note'"):
        engine.importance({"r": ["a", "a"], "note": ["u", "v"]})


def test_a_pandas_index_can_hold_the_regime_and_is_never_a_feature():
    frame = pd.DataFrame(BASE | {"id": [1.0, 2, 3, 4]}).set_index(["r", "id"])
    assert rl.per_regime_importance(frame, regime="r").to_dict() == {"a": {"x": 2}}
