from regimelens._words.parts import FeatureName, Number, RegimeLabel, Sentence, joined, list_of, say


def test_a_value_is_never_read_as_a_template_or_as_a_name():
    sentence = say("{} in {where}: {}.", FeatureName("{a}"), "`b`", where=RegimeLabel("`c` {}"))
    assert str(sentence) == "`{a}` in `c` {}: `b`."
    assert sentence.features == ["{a}"]


def test_names_survive_nesting_and_empty_phrases_leave_no_gap():
    names = list_of(map(FeatureName, "abac"), 3)
    sentence = joined([say("{} moved.", names), Sentence(), "", Number("2", "MW")])
    assert str(sentence) == "`a`, `b`, `a` and 1 more moved. 2 MW"
    assert sentence.features == ["a", "b"]


def test_a_capital_letter_never_changes_a_name():
    assert str(say("it moved").capitalized()) == "It moved"
    assert str(say("{} moved", RegimeLabel("eu")).capitalized()) == "eu moved"
