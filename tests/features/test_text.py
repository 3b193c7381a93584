"""Which columns are sentences, and what their words are."""

import re

import numpy as np
import pandas as pd
import pytest

import ftrl

rng = np.random.default_rng(0)
WORDS = ["".join(rng.choice(list("aeioubcdlmnrst"), rng.integers(2, 8))) for _ in range(300)]


def words(least, most):
    return " ".join(rng.choice(WORDS, rng.integers(least, most + 1)))


def features_of(text):
    model = ftrl.train([{"t": text, "y": 1}], label="y", text="t", alpha=0.5, intercept=False)
    return {name.removeprefix("t has ") for name in model.weights()}


@pytest.mark.parametrize(
    "text, expected",
    [
        ("Box “GOOD”\u00a0good… don’t，x-ray", "box good don t x ray"),
        ("ÉTÉ e\u0301te\u0301 Straße ΟΔΌΣ ＡＢ ПРИВЕТ", "été strasse οδόσ ab привет"),
        ("हिन्दी भाषा। 안녕 co\u00adop", "हिन्दी भाषा 안녕 coop"),
        ("很满意ok。がき", "很 满 意 很满 满意 ok が き がき"),
        ("£5 nice👍👍", "£ 5 nice 👍"),
    ],
)
def test_words_in_any_script(text, expected):
    assert features_of(text) == set(expected.split())


def test_ascii_words_agree_with_a_regular_expression():
    text = "".join(map(chr, rng.integers(32, 127, 3000)))
    expected = set(re.findall("[a-z0-9]+", text.lower()))
    assert features_of(text) == expected
    assert features_of(text + " é") == expected | {"é"}


@pytest.mark.parametrize(
    "draw, role",
    [
        (lambda: words(3, 20).capitalize() + ".", "text"),
        (lambda: words(8, 30).upper(), "text"),
        (lambda: "".join(map(chr, rng.integers(0x4E00, 0x4F00, 14))), "text"),
        (lambda: words(2, 4).title(), "categorical"),
        (lambda: words(2, 3), "categorical"),
        (lambda: f"{rng.integers(999)} {words(2, 3)} street, {words(1, 2)}", "categorical"),
        (
            lambda: f"Mozilla/5.0 (X11; Linux x86_64) like Gecko Firefox/{rng.integers(999)}.0",
            "categorical",
        ),
        (lambda: f"went to some college but has no {rng.choice(WORDS[:9])}", "categorical"),
        (lambda: f"https://example.org/{words(5, 9).replace(' ', '-')}", "categorical"),
    ],
)
def test_only_sentences_are_read_as_words(draw, role):
    table = pd.DataFrame({"x": [draw() for _ in range(300)], "y": rng.integers(0, 2, 300)})
    assert ftrl.train(table, label="y", alpha=0.5).core.schema.roles["x"] == role
