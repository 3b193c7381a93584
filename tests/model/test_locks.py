"""A model that threads share, and one in a forked process."""

import multiprocessing
import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor, wait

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


class Slow:
    """A value that is read as "a", but only once it is allowed to be."""

    def __init__(self):
        self.asked, self.allowed = threading.Event(), threading.Event()

    def __str__(self):
        self.asked.set()
        assert self.allowed.wait(300)
        return "a"


def two_sites():
    model = ftrl.Model(alpha=0.5)
    for site, y in ("a", 1), ("b", 0), ("a", 1):
        model.learn_one({"site": site}, y)
    return model


@pytest.mark.parametrize(
    "other",
    [
        lambda model: model.learn_one({"site": "a"}, 0),
        lambda model: model.learn([{"site": "a"}] * 9, [0] * 9),
        lambda model: model.predict_one({"site": "b"}),
    ],
)
def test_other_calls_wait_for_a_prediction_that_has_had_to_call_python(other):
    model, slow = two_sites(), Slow()
    expected = model.predict_one({"site": "a"})
    with ThreadPoolExecutor(2) as pool:
        first = pool.submit(model.predict_one, {"site": slow})
        assert slow.asked.wait(300)
        second = pool.submit(other, model)
        is_waiting = not wait([second], 0.2).done
        slow.allowed.set()
        assert (is_waiting, first.result()) == (True, expected)
        assert second.exception() is None


def test_a_prediction_that_fails_keeps_no_other_thread_waiting():
    class Unreadable:
        def __str__(self):
            raise KeyboardInterrupt

    model = two_sites()
    with pytest.raises(KeyboardInterrupt):
        model.predict_one({"site": Unreadable()})
    thread = threading.Thread(target=model.learn_one, args=({"site": "a"}, 1), daemon=True)
    thread.start()
    thread.join(60)
    assert model.rows == 4


def test_each_prediction_is_that_of_a_whole_number_of_learning_calls():
    rows, asked = [{"site": f"s{i}", "kind": "k"} for i in range(6000)], {"site": "s1", "kind": "k"}

    def learn(model, between):
        for start in range(0, len(rows), 300):
            model.learn(rows[start : start + 200], [1] * 200)
            between()
            for row in rows[start + 200 : start + 300]:
                model.learn_one(row, 0)
                between()

    alone, shared = two_sites(), two_sites()
    possible, found = {alone.predict_one(asked)}, set()
    learn(alone, lambda: possible.add(alone.predict_one(asked)))
    with ThreadPoolExecutor(1) as pool:
        learning = pool.submit(learn, shared, lambda: time.sleep(0))
        while not learning.done():
            found.add(shared.predict_one(asked))
            time.sleep(0)
        learning.result()
    assert found <= possible and shared.predict_one(asked) == alone.predict_one(asked)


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
