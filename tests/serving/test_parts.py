"""The server's rules, with no socket: who may ask, what is saved, and every kind of model."""

import gc
import json
import weakref
from types import SimpleNamespace

import numpy as np
import pytest
from helpers import cli, clicks, vw_file

import ftrl
from ftrl.serving.access import Access
from ftrl.serving.app import App
from ftrl.serving.keepers import Learning, Swapping
from ftrl.serving.metrics import Metrics


@pytest.fixture
def metrics():
    metrics = Metrics(1)
    metrics.claim()
    return metrics


@pytest.fixture
def path(tmp_path):
    ftrl.train(clicks(), label="y").save(tmp_path / "m.ftrl")
    return tmp_path / "m.ftrl"


def ask(keeper, route, body=None, address="127.0.0.1", token="secret"):
    """Call the application as a server on ``address`` would."""
    replies, sent = [], json.dumps(body).encode()
    headers = {"authorization": f"Bearer {token}"} if token else {}
    scope = SimpleNamespace(path=route, method="POST" if body else "GET", headers=headers)
    scope.query_string = ""
    exchange = SimpleNamespace(
        reader=lambda: SimpleNamespace(read=lambda on_data, _: on_data(sent, True)),
        write_bytes=lambda *reply: replies.append(reply),
        close=lambda: replies.append("closed"),
    )
    App(keeper, Access.of(address, "secret", True), "m").on_request(exchange, scope)
    assert replies.pop() == "closed"
    ((status, _, text),) = replies
    return status, text if route == "/metrics" else json.loads(text)


@pytest.mark.parametrize("address", ["0.0.0.0", "::", "192.0.2.7"])
def test_off_loopback_all_but_health_needs_the_token(path, metrics, address):
    with pytest.raises(ftrl.FtrlError, match="FTRL_TOKEN"):
        Access.of(address, " ", learns=False)
    keeper = Learning(path, path, 60, metrics)
    tensor = {"name": "price", "datatype": "FP64", "shape": [1], "data": [1]}
    guarded = {"/predict": {"rows": []}, "/learn": {"rows": []}, "/v2/repository/index": {"a": 1}}
    guarded |= dict.fromkeys(["/metrics", "/v2", "/v2/models/m"])
    guarded["/v2/models/m/infer"] = {"inputs": [tensor]}
    for route, body in guarded.items():
        statuses = [ask(keeper, route, body, address, token)[0] for token in ("", "x", "secret")]
        assert statuses == [401, 401, 200], route
    assert ask(keeper, "/nowhere", None, address, "")[0] == 401
    for route in ["/health", "/v2/health/live", "/v2/health/ready", "/v2/models/m/ready"]:
        assert ask(keeper, route, None, address, "")[0] == 200


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--learn", "-o", "out.ftrl"], "FTRL_TOKEN"),
        (["--learn"], "go together"),
        (["-o", "out.ftrl"], "go together"),
        (["--learn", "-o", "out.ftrl", "--workers", 2], "one process"),
        ([], "cannot read"),
    ],
)
def test_a_server_that_cannot_work_does_not_start(tmp_path, monkeypatch, options, words):
    monkeypatch.delenv("FTRL_TOKEN", raising=False)
    result = cli("serve", tmp_path / "absent.ftrl", "--port", 0, *options)
    assert result.status and words in result.err


def test_a_missing_untrained_or_unrelated_file_leaves_the_last_good_model(path, metrics):
    keeper = Swapping(path, metrics)
    other = ftrl.train([{"rooms": n, "cost": n / 3} for n in range(30)], label="cost")
    for change in (path.unlink, lambda: ftrl.Model().save(path), lambda: other.save(path)):
        change(), keeper.tend(), keeper.tend()
        assert keeper.served.rows == 300 and ask(keeper, "/health")[1]["status"] == "degraded"
    ftrl.train(clicks(70), label="y").save(path), keeper.tend(), keeper.tend()
    assert keeper.served.rows == 70 and ask(keeper, "/health")[1] == {"status": "ok"}


def test_the_timer_saves_but_never_over_another_file(path, metrics):
    keeper = Learning(path, path, 0, metrics)
    for rows in (310, 320):
        keeper.learn(clicks(10)), keeper.tend()
        assert ftrl.load(path).rows == rows
    ftrl.train(clicks(70), label="y").save(path)
    for rows in (330, 340):
        keeper.learn(clicks(10)), keeper.tend()
        assert ftrl.load(path).rows == 70
        assert ftrl.load(path.with_name("m.learned-1.ftrl")).rows == rows
    assert ask(keeper, "/health")[1]["status"] == "degraded"


def test_the_output_of_an_earlier_run_is_kept(path, metrics):
    ftrl.train(clicks(70), label="y").save(output := path.with_stem("live"))
    keeper = Learning(path, output, 60, metrics)
    keeper.learn(clicks(10)), keeper.close()
    assert ftrl.load(output).rows == 310
    assert ftrl.load(path.with_name("live.earlier-1.ftrl")).rows == 70


def test_many_classes_and_weights(path, metrics):
    rows = [row | {"y": "abc"[i % 3], "w": 1 + i % 2} for i, row in enumerate(clicks(90))]
    (model := ftrl.train(rows, label="y", weight="w")).save(path)
    keeper, new = Learning(path, path, 60, metrics), [rows[1] | {"y": "d"}, rows[3]]
    status, reply = ask(keeper, "/learn", {"rows": [new[0], rows[1] | {"w": -1}]})
    assert status == 400 and "row 2, column 'w'" in reply["error"]
    assert keeper.served.classes == ["a", "b", "c"]
    ask(keeper, "/learn", {"rows": new}), model.learn(new)
    assert ask(keeper, "/predict", {"rows": rows[:2]})[1]["predictions"] == [
        model.predict_one(row) for row in rows[:2]
    ]
    tensor = {"name": "price", "datatype": "FP64", "shape": [2], "data": [1, 9000]}
    chances, classes = ask(keeper, "/v2/models/m/infer", {"inputs": [tensor]})[1]["outputs"]
    assert (chances["shape"], classes["data"]) == ([2, 4], list("abcd"))
    assert chances["data"] == model.predict([{"price": 1}, {"price": 9000}]).ravel().tolist()


def test_offsets_lists_and_known_words_among_numbers(path, metrics):
    rows = [row | {"base": i % 3, "tags": ["a", f"t{i % 4}"]} for i, row in enumerate(clicks())]
    rows[5]["price"] = "on request"
    (model := ftrl.train(rows, label="y", offset="base")).save(path)
    keeper = Learning(path, path, 60, metrics)
    assert ask(keeper, "/learn", {"rows": rows[:9]})[0] == 200
    model.learn(rows[:9])
    status, reply = ask(keeper, "/predict", {"rows": rows[:9]})
    assert reply["predictions"] == model.predict(rows[:9]).tolist()
    status, reply = ask(keeper, "/predict", {"rows": [rows[5], {"city": "7"}]})
    assert status == 400 and "row 2, column 'base'" in reply["error"]


def test_a_model_of_a_matrix_takes_one_tensor(path, metrics):
    X = np.random.default_rng(0).normal(size=(50, 3))
    (model := ftrl.train(X, X[:, 0] > 0)).save(path)
    tensor = {"name": "input", "datatype": "FP64", "shape": [4, 3], "data": X[:4].tolist()}
    _, reply = ask(Swapping(path, metrics), "/v2/models/m/infer", {"inputs": [tensor]})
    assert reply["outputs"][0]["data"] == pytest.approx(model.predict(X[:4]), rel=1e-12)


def test_a_model_of_vw_text_learns_from_the_key_label(path, metrics):
    (model := ftrl.train(vw_file(path.parent, "1 |site a ; -1 |site b ; 1 |site a"))).save(path)
    keeper = Learning(path, path, 60, metrics)
    assert ask(keeper, "/learn", {"rows": [{"site": "b", "label": 1}]}) == (200, {"rows": 1})
    keeper.close(), model.learn(vw_file(path.parent, "1 |site b"))
    assert ftrl.load(path).weights() == model.weights()


def test_a_model_that_is_swapped_out_is_freed_at_once(path, metrics):
    keeper = Swapping(path, metrics)
    core = keeper.served._core
    old = [weakref.ref(part) for part in (core.vocabulary.slot_tokens, core.state.engine.features)]
    del core
    gc.disable()
    try:
        ftrl.train(clicks(70), label="y").save(path), keeper.tend(), keeper.tend()
        assert [part() for part in old] == [None, None]
    finally:
        gc.enable()


def test_a_model_of_another_label_or_kind_is_not_swapped_in(path, metrics, caplog):
    keeper, rows = Swapping(path, metrics), clicks(70)
    others = {"predicts 'price'": {"label": "price"}, "gives an amount": {"loss": "squared"}}
    for words, options in others.items():
        ftrl.train(rows, **{"label": "y"} | options).save(path), keeper.tend(), keeper.tend()
        assert keeper.served.rows == 300 and ask(keeper, "/health")[1]["status"] == "degraded"
        assert words in caplog.text


def test_learning_keeps_the_figures_of_training_and_logs_a_new_column(path, metrics, caplog):
    before, keeper = ftrl.load(path), Learning(path, path, 60, metrics)
    keeper.learn(clicks(2)), keeper.learn([clicks(1)[0] | {"request_id": "a"}]), keeper.close()
    after = ftrl.load(path)
    assert (after.rows, after.summary.rows, after.summary.loss) == (303, 300, before.summary.loss)
    assert after.effects() == before.effects()
    assert "'request_id' was no column" in caplog.text
