"""What one running server answers, to good requests and to bad ones."""

import json
import math
import socket

import numpy as np
import pytest
import tritonclient.http as triton
from helpers import cli, clicks
from servers import BEARER, serving
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

import ftrl
from ftrl.serving.messages import LARGEST_BODY, MOST_ROWS

ROWS = [*clicks(40, seed=1), {}, {"city": "Atlantis", "price": 1e12}, {"city": "007", "new": 1}]
GOOD = {"city": "New York", "price": 5, "y": 1}


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    path = tmp_path_factory.mktemp("served") / "clicks.ftrl"
    ftrl.train(clicks(), label="y").save(path)
    return path


@pytest.fixture(scope="module")
def server(path):
    """It may learn, but no test here gives it a good request to learn from."""
    with serving(path, "--learn", "-o", path.with_stem("learned")) as server:
        yield server
        assert "Traceback" not in server.log.read_text()


@pytest.fixture(scope="module")
def client(server):
    with triton.InferenceServerClient(f"127.0.0.1:{server.port}") as client:
        yield client


def test_predictions_are_those_of_the_library(server, path):
    assert server.predict(ROWS) == ftrl.load(path).predict(ROWS).tolist()
    assert server.predict([]) == []
    assert server.predict([{"price": math.nan}]) == server.predict([{"price": None}])


def test_the_context_lies_beneath_each_row(server):
    shared = server.predict([{"price": 9e3}, {"city": "7"}], context={"city": "New York"})
    assert shared == server.predict([{"city": "New York", "price": 9e3}, {"city": "7"}])
    assert shared[0] != server.predict([{"price": 9e3}])[0]


def test_a_row_with_no_known_key_is_logged_and_counted(server):
    before = server.metric("ftrl_warnings_total")
    assert server.predict([GOOD]) and server.metric("ftrl_warnings_total") == before
    assert server.predict([{"citty": "7"}]) == server.predict([{}])
    assert server.metric("ftrl_warnings_total") == before + 1
    assert server.log.read_text().count("A request was answered, but") == 1


def nested(depth):
    return {"a": nested(depth - 1)} if depth else 1


BAD = [
    (b"", 400, "not JSON"),
    (b'{"rows": [\xff]}', 400, "not JSON"),
    (b"[" * 100_000, 400, "not JSON"),
    (b'{"rows": [NaN, ' + b"[" * 100_000, 400, "not JSON"),
    (b"[]", 400, "JSON object"),
    ({"row": []}, 400, "'row' is outside"),
    ({"rows": [], "contxt": {}}, 400, "'contxt' is outside"),
    ({"rows": [GOOD], "context": [1]}, 400, "the context"),
    ({"rows": [GOOD, 3]}, 400, "row 2"),
    ({"rows": [GOOD, GOOD | {"price": "dear"}]}, 400, "row 2, column 'price'"),
    ({"rows": [GOOD, GOOD | {"price": 1e99}]}, 400, "row 2, column 'price'"),
    ({"rows": [GOOD] * (MOST_ROWS - 1) + [GOOD | {"price": "x"}]}, 400, f"row {MOST_ROWS}, col"),
    ({"rows": [GOOD, GOOD | {"deep": nested(8)}]}, 400, "row 2, column 'deep'"),
    ({"rows": [GOOD], "context": {"deep": nested(500)}}, 400, "the context, column 'deep'"),
    ({"rows": [GOOD | {"k" * 300: {"a": 1}}]}, 400, "nested name"),
    ({"rows": [GOOD] * (MOST_ROWS + 1)}, 413, "10,000"),
    ({"rows": [GOOD] * 1000, "context": {"city": "x" * 40_000}}, 413, "context"),
    (b" " * (LARGEST_BODY + 1), 413, "8 MiB"),
]
BAD_TO_LEARN = [
    ({"rows": [GOOD | {"new": 2.5}, GOOD | {"new": "1,5"}]}, 400, "row 2, column 'new'"),
    ({"rows": [GOOD, {"city": "7"}]}, 400, "row 2, column 'y'"),
    ({"rows": [GOOD, GOOD | {"y": "maybe"}]}, 400, "row 2, column 'y'"),
    ({"rows": [GOOD, GOOD | {"y": [1]}]}, 400, "row 2, column 'y'"),
    ({"rows": [GOOD, GOOD | {"y": 7}]}, 400, "row 2, column 'y'"),
]
CASES = [("/predict", *case) for case in BAD] + [("/learn", *c) for c in BAD + BAD_TO_LEARN]


@pytest.mark.parametrize(("route", "body", "status", "words"), CASES, ids=range(len(CASES)))
def test_a_bad_request_is_explained_and_changes_nothing(server, route, body, status, words):
    before = server.predict(ROWS)
    found, reply = server.ask(route, body, BEARER)
    assert found == status and words in reply["error"]
    assert server.predict(ROWS) == before


def test_requests_at_the_limits_are_answered(server):
    assert len(server.predict([{"deep": nested(7)}] + [{}] * (MOST_ROWS - 1))) == MOST_ROWS
    assert server.ask("/predict", b'{"rows": []}'.ljust(LARGEST_BODY))[0] == 200


def test_a_body_of_unknown_length_has_the_same_limit(server):
    assert server.ask("/predict", iter([b'{"rows"', b": [{}]}"]))[0] == 200
    assert server.ask("/predict", (b" " * (1 << 20) for _ in range(12)))[0] == 413
    assert server.ask("/predict", iter([b" " * LARGEST_BODY, b" "]))[0] == 413


def test_other_mistakes_have_their_own_status(server):
    assert server.ask("/predict")[0] == 405
    assert server.ask("/predict?interval=0.9", {"rows": []})[0] == 400
    assert server.ask("/nowhere")[0] == server.ask("/nowhere", b"{}")[0] == 404
    assert server.ask("/predict", b"x", {"Content-Encoding": "gzip"})[0] == 415


@pytest.mark.parametrize("header", [None, "", "Bearer", "Bearer s3cre", "Basic s3cret", "Bearer é"])
def test_learning_needs_the_token(server, header):
    headers = {} if header is None else {"Authorization": header}
    assert server.ask("/learn", {"rows": [GOOD]}, headers)[0] == 401
    assert server.metric("ftrl_learned_rows_total") == 0


def test_stalled_clients_hold_up_no_one(server):
    stalled = [socket.create_connection(("127.0.0.1", server.port)) for _ in range(50)]
    for each in stalled:
        each.sendall(b"POST /predict HTTP/1.1\r\nHost: a\r\nContent-Length: 99\r\n\r\n{")
    assert len(server.predict([GOOD])) == 1
    for each in stalled:
        each.close()


def test_metrics_count_requests_and_rows(server):
    def counts():
        return np.array(
            [
                server.metric("ftrl_requests_total", endpoint="predict", status="200"),
                server.metric("ftrl_requests_total", endpoint="predict", status="405"),
                server.metric("ftrl_predicted_rows_total"),
                server.metric("ftrl_request_seconds_bucket", endpoint="predict", le="5.0"),
            ]
        )

    before = counts()
    server.predict([GOOD] * 7), server.ask("/predict")
    assert (counts() - before).tolist() == [1, 1, 7, 2]
    assert server.metric("ftrl_model_rows") == 300


def test_a_port_in_use_is_not_shared(server, path):
    result = cli("serve", path, "--port", server.port)
    assert result.status == 1 and "in use" in result.err


def tensors(columns, binary):
    return [
        triton.InferInput(name, values.shape, np_to_triton_dtype(values.dtype)).set_data_from_numpy(
            values, binary
        )
        for name, values in columns.items()
    ]


@pytest.mark.parametrize("binary", [True, False])
def test_a_triton_client_gets_the_same_predictions(client, path, binary):
    columns = {
        "city": np.array(["Zürich", "", "007"], object),
        "user": np.array([[1003], [1004], [5]], np.int32),
        "price": np.array([10.5, math.nan, 4000], np.float32),
        "member": np.array([True, False, True]),
    }
    wanted = [triton.InferRequestedOutput("prediction", binary)]
    result = client.infer("clicks", tensors(columns, binary), outputs=wanted, request_id="r1")
    expected = ftrl.load(path).predict({name: v.ravel() for name, v in columns.items()})
    assert result.as_numpy("prediction").tolist() == expected.tolist()
    assert result.get_response()["id"] == "r1"


def test_a_triton_client_finds_the_model(client):
    assert client.is_server_live() and client.is_server_ready()
    assert client.is_model_ready("clicks") and not client.is_model_ready("other")
    assert client.get_server_metadata()["name"] == "ftrl"
    assert client.get_model_repository_index() == [{"name": "clicks", "state": "READY"}]
    inputs = {
        each["name"]: each["datatype"] for each in client.get_model_metadata("clicks")["inputs"]
    }
    assert inputs == {"city": "BYTES", "user": "FP64", "price": "FP64", "member": "FP64"}


@pytest.mark.parametrize(
    ("columns", "words"),
    [
        ({"price": np.array(["1", "dear"], object)}, "row 2, column 'price'"),
        ({"prize": np.ones(2)}, "input 'prize': the model's columns"),
        ({"price": np.ones(2), "user": np.ones(3)}, "input 'user': it has 3 rows"),
        ({"price": np.ones((2, 2))}, "its shape"),
    ],
)
def test_a_triton_client_is_told_what_is_wrong(client, columns, words):
    with pytest.raises(InferenceServerException, match=words):
        client.infer("clicks", tensors(columns, True))


def test_no_damaged_tensor_fails_the_server(server):
    rng = np.random.default_rng(0)
    junk = [None, -1, 2, 8, 1e99, "x", "BYTES", "price", [], [2], [[1], 2], [-1], {}, [{}], True]
    statuses = set()
    for _ in range(200):
        tensor = {"name": "price", "datatype": "FP64", "shape": [1], "data": [1.0]}
        request = {"inputs": [tensor], "id": "a", "outputs": [{"name": "prediction"}]}
        tail = rng.bytes(8) if rng.random() < 0.5 else b""
        tensor["parameters"] = sizes = {"binary_data_size": 8 if tail else None}
        holder = [tensor, tensor, request, sizes][rng.integers(4)]
        holder[rng.choice(list(holder))] = junk[rng.integers(len(junk))]
        head = json.dumps(request).encode()
        length = {"Inference-Header-Content-Length": str(len(head))}
        statuses.add(server.ask("/v2/models/clicks/infer", head + tail, length)[0])
    assert statuses == {200, 400}
