"""Servers that start, swap, learn and stop."""

import json
import os
import signal
import socket
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from helpers import clicks
from servers import BEARER, eventually, serving

import ftrl

ROWS = clicks(5, seed=9)


@pytest.fixture
def path(tmp_path):
    ftrl.train(clicks(), label="y").save(tmp_path / "model.ftrl")
    return tmp_path / "model.ftrl"


def test_two_workers_swap_under_load_and_fail_no_request(path):
    models = [ftrl.load(path), ftrl.train(clicks(seed=1), label="y")]
    answers, done = [model.predict(ROWS).tolist() for model in models], []

    def load(server):
        while not done:
            assert server.predict(ROWS) in answers
            time.sleep(0.002)

    with serving(path, "--workers", 2) as server, ThreadPoolExecutor() as pool:
        clients = [pool.submit(load, server) for _ in range(2)]
        try:
            path.write_bytes(path.read_bytes()[:-99])
            eventually(lambda: server.ask("/health")[1]["status"] == "degraded")
            assert server.predict(ROWS) == answers[0]
            assert "Keeping the last good model" in server.log.read_text()
            models[1].save(path)
            eventually(lambda: server.ask("/health") == (200, {"status": "ok"}))
            assert [server.predict(ROWS) for _ in range(20)] == [answers[1]] * 20
        finally:
            done.append(True)
        [client.result() for client in clients]
        assert server.ask("/learn", {"rows": []}, BEARER)[0] == 404
        assert server.stop() == 0


def test_sigterm_saves_what_a_plain_run_would_have_learned(path):
    rows, output = clicks(50, seed=2), path.with_stem("live")
    expected = ftrl.load(path)
    expected.learn(rows)
    with serving(path, "--learn", "-o", output) as server:
        assert server.ask("/learn", {"rows": rows[:20]}, BEARER) == (200, {"rows": 20})
        server.process.send_signal(signal.SIGHUP)  # which does nothing
        with server.connect() as connection:  # a request that is under way is finished
            body = json.dumps({"rows": rows[20:]}).encode()
            connection.request("POST", "/learn", body[:9], BEARER | {"Content-Length": len(body)})
            assert server.metric("ftrl_unsaved_rows") == 20 and not output.exists()
            server.process.terminate()
            time.sleep(0.3)
            connection.send(body[9:])
            assert connection.getresponse().status == 200
        assert server.process.wait(60) == 0
    assert ftrl.load(output).weights() == expected.weights()


@pytest.mark.slow
def test_a_worker_whose_supervisor_is_killed_saves_and_leaves(path):
    with serving(path, "--learn", "-o", path) as server:
        server.ask("/learn", {"rows": ROWS}, BEARER)
        server.process.kill()
        eventually(lambda: ftrl.load(path).rows == 305)
        with pytest.raises(ConnectionRefusedError):
            socket.create_connection(("127.0.0.1", server.port))


@pytest.mark.slow
def test_a_stalled_client_does_not_keep_the_server_from_stopping(path):
    with serving(path, "--learn", "-o", path) as server, server.connect() as stalled:
        stalled.request("POST", "/predict", b"{", {"Content-Length": 99})
        server.ask("/learn", {"rows": ROWS}, BEARER)
        assert server.stop() == 0
    assert ftrl.load(path).rows == 305


@pytest.mark.slow
def test_rows_that_could_not_be_saved_fail_the_command(path):
    (folder := path.with_name("folder")).mkdir()
    with serving(path, "--learn", "-o", folder / "live.ftrl") as server:
        server.ask("/learn", {"rows": ROWS}, BEARER)
        os.rmdir(folder)
        assert server.stop() == 1
        assert "the last 5 rows" in server.log.read_text()
