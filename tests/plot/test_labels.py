import html

import pytest
from hypothesis import given
from hypothesis import strategies as st

from regimelens._base.text import number, percent, probability
from regimelens.plot._labels import literal, pixels, shortened


@given(st.text("ab<>&$%{};#36"))
def test_escaped_text_has_no_markup_and_reads_back(text):
    assert html.unescape(literal(text)) == text
    assert not any(mark in literal(text) for mark in ("<", ">", "$", "%{"))


@given(st.lists(st.text("ab_", max_size=50), min_size=1, max_size=12))
def test_shortened_names_stay_apart_and_fit(middles):
    short = shortened([f"{'x' * 40}{middle}{'y' * 40}" for middle in middles], 150)
    assert len(set(short)) == len(middles)
    assert max(map(pixels, short)) <= 150 + pixels(" #12")
    # No letter of these names is narrower than five pixels.
    assert max(map(len, short)) <= 30 + len(" #12")


def test_shortening_keeps_the_word_that_differs_and_leaves_short_names_alone():
    names = [f"rolling_average_of_the_{word}_in_reporting_currency" for word in ("debit", "debt")]
    first, second, third = shortened([*names, "age"], 210)
    assert "debit" in first
    assert "debt" in second
    assert "in_reporting_currency" not in first + second
    assert third == "age"


def test_names_that_print_alike_are_numbered():
    assert shortened(["a\n", "a\\n"], 200) == ["a\\n #1", "a\\n #2"]


@pytest.mark.parametrize(
    ("write", "value", "text"),
    [
        (number, 12399.884, "12,400"),
        (number, 0.99999, "1.00"),
        (number, -0.012345, "−0.0123"),
        (number, 3.21e-12, "3.21e−12"),
        (number, 4.5e15, "4.50e15"),
        (number, None, "n/a"),
        (number, float("nan"), "n/a"),
        (percent, 0, "0.0%"),
        (percent, 1e-6, "<0.1%"),
        (percent, 0.99999, ">99.9%"),
        (probability, 1e-9, "<0.001"),
        (probability, float("nan"), "n/a"),
    ],
)
def test_rounding_never_turns_something_into_nothing(write, value, text):
    assert write(value) == text
