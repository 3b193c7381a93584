"""JSON Lines, against the json module."""

import json

import numpy as np
import pytest
from helpers import PLAIN, clicks, same_bits, write

import ftrl

ROWS = clicks(400)


def jsonl(rows, folder):
    lines = (json.dumps({k: v for k, v in row.items() if v is not None}) for row in rows)
    return write(folder / "t.jsonl", "\n".join(lines))


def test_nested_json_is_named_by_path(tmp_path):
    path = write(
        tmp_path / "t.jsonl", '{"user": {"city": "Oslo"}, "y": 1}\n\n{"user": {}, "y": 0}\n'
    )
    assert "user.city=Oslo" in ftrl.train(path, label="y", **PLAIN).weights()


@pytest.mark.parametrize("seed", range(4))
def test_json_lines_read_as_the_json_module_reads_them(tmp_path, seed):
    rng = np.random.default_rng(seed)
    values = [
        "a",
        'q"',
        "é",
        "a long piece of text",
        "",
        1,
        -2.5e-7,
        True,
        None,
        *([1, 2], [], [0, 10], ["a", 7, "b c"], [1.5], [10**18, -1], ["é"], ['"']),
        [["]", "\\"], {"k": '"['}, None, "é" * 70],
        "\\" * 40 + '"]\n\U0001f600',
        "\t5 ",
        *([float("nan"), [float("nan")]] if seed else []),
    ]

    def value():
        return values[rng.integers(len(values))]

    def line(i):
        row = {"a": value(), "b": {"c": value(), "d": {"e": value()}}, "f": {}, "y": i % 2}
        kept = {key: row[key] for key in rng.permutation(list(row))[rng.integers(2) :].tolist()}
        tight = {"separators": (",", ":")} if rng.integers(2) else {}
        return json.dumps(kept, ensure_ascii=bool(seed % 2), **tight)

    lines = [line(i) for i in range(1500)]
    path = write(tmp_path / "t.jsonl", ["\n", " \r\n"][seed // 2].join(lines))
    expected = ftrl.train(map(json.loads, lines), label="y", **PLAIN)
    assert same_bits(ftrl.train(path, label="y", **PLAIN), expected)


@pytest.mark.parametrize("seed", range(3))
def test_sparse_json_gives_what_its_dicts_give(tmp_path, seed):
    rng = np.random.default_rng(seed)
    keys = [*(f"w{i}" for i in range(300)), "Upper", "a b", " padded", "", "é", "CITY", "city "]
    values = [1, 1, 1, 0, -2.5, 1e-9, 10**17, "v", " 7 ", "", "NA", None, True, [1], 'q"']

    def row(i):
        drawn = rng.choice(len(keys) if i > 1000 else 300, rng.integers(9), replace=False)
        return {"y": i % 2, "city": f"c{i % 5}"} | {
            keys[k]: values[rng.integers(len(values))] for k in drawn
        }

    rows = [row(i) for i in range(3000)]
    lines = (json.dumps(row, ensure_ascii=False) for row in rows)
    model = ftrl.train(write(tmp_path / "t.jsonl", "\n".join(lines)), label="y", **PLAIN)
    assert same_bits(model, ftrl.train(rows, label="y", **PLAIN))
    assert {"w7", "Upper", "padded", "é"} <= set(model.weights())


def test_json_escapes_give_the_characters_that_were_written(tmp_path):
    edges = [0x1F, 0x7F, 0x80, 0x7FF, 0x800, 0xD7FF, 0xE000, 0xFFFF, 0x10000, 0x10FFFF]
    drawn = np.random.default_rng(0).integers(0x21, [0xD800, 0x100000], (200, 2)) + np.array(
        [0, 0xE000]
    )
    words = [f"<{chr(c)}/>" for c in [*edges, *b'"\\\b\f\n\r\t', *drawn.ravel()]]
    lines = [json.dumps({"a": word, "y": i % 2}) for i, word in enumerate(words)]
    text = "\n".join(lines).replace("/", "\\/").replace("ffff", "FFFF")
    model = ftrl.train(write(tmp_path / "t.jsonl", text), label="y", **PLAIN)
    assert set(model.weights()) == {"(intercept)", *(f"a={word}" for word in words)}


@pytest.mark.parametrize("odd", ["[" * 300 + "]" * 300, f"[NaN, {10**30}]", '["\\ud800"]'])
def test_any_list_is_a_category(tmp_path, odd):
    path = write(tmp_path / "t.jsonl", f'{{"a": {odd}, "y": 1}}\n{{"a": "x", "y": 0}}\n')
    rows = [{"a": json.loads(odd), "y": 1}, {"a": "x", "y": 0}]
    assert same_bits(*(ftrl.train(data, label="y", **PLAIN) for data in (path, rows)))


def test_json_that_lacks_the_models_columns(tmp_path):
    model = ftrl.train(ROWS, label="y")
    assert (
        "lack price"
        in model.evaluate(jsonl([{**r, "price": None} for r in ROWS], tmp_path)).notes[0]
    )
    with pytest.raises(ftrl.FtrlError, match="no column 'city'"):
        model.predict(jsonl([{"town": "Oslo"}], tmp_path))
