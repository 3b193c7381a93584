"""A model in a forked process."""

import multiprocessing
import os
import threading

import pytest

import ftrl

pytestmark = [
    pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork"),
    pytest.mark.filterwarnings("ignore:.*fork"),
]


def in_a_fork(job):
    def answer():
        try:
            sender.send(job())
        except ftrl.FtrlError as error:
            sender.send(str(error))

    receiver, sender = multiprocessing.Pipe(duplex=False)
    process = multiprocessing.get_context("fork").Process(target=answer)
    process.start()
    try:
        assert receiver.poll(60), "the process hangs"
        return receiver.recv()
    finally:
        process.kill()
        process.join()


def test_a_fork_while_another_thread_learns_gives_an_error_and_never_hangs():
    model, row = ftrl.Model(alpha=0.5), {"site": "a"}
    model.learn_one(row, 1)
    scorer, expected = model.scorer(), model.predict_one(row)
    assert in_a_fork(lambda: model.predict_one(row)) == expected
    learning, forked = threading.Event(), threading.Event()

    def pause(*_):
        learning.set()
        forked.wait()

    thread = threading.Thread(target=model.learn, args=([row], [1]), kwargs={"progress": pause})
    thread.start()
    try:
        assert learning.wait(300)
        assert "forked while another thread" in in_a_fork(lambda: model.predict_one(row))
        assert in_a_fork(lambda: scorer.predict_one(row)) == expected
    finally:
        forked.set()
        thread.join()
