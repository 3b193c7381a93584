"""One request, from its headers to its reply. Callbacks read it, so no client holds up another."""

import logging
import threading
from collections.abc import Callable
from time import perf_counter
from typing import NamedTuple, Protocol

from granian.rsgi import Headers

from ftrl.errors import FtrlError
from ftrl.serving.access import Privilege
from ftrl.serving.messages import LARGEST_BODY, Refusal, Reply, refused
from ftrl.serving.metrics import Metrics

_DRAIN_SECONDS = 2
_TURN = threading.Lock()  # a model has buffers for one request, whichever thread calls back
log = logging.getLogger("ftrl.serving")


class Route(NamedTuple):
    method: str
    privilege: Privilege
    answer: Callable[[bytes, Headers], Reply]
    endpoint: str = "other"  # its label in the metrics


class Chunks(Protocol):
    def read(self, on_data: Callable[[bytes, bool], None], on_error: Callable[[], None]) -> object:
        """Have the next chunk handed over, with whether it is the last."""


class Exchange(Protocol):
    """What the application uses of Granian's request. It must be closed in the end."""

    def read(self, on_data: Callable[[bytes], None], on_error: Callable[[], None]) -> object: ...
    def reader(self) -> Chunks: ...
    def write_bytes(self, status: int, headers: list[tuple[str, str]], body: bytes) -> None: ...
    def close(self) -> None: ...


class Request:
    """It gets one reply, from ``route`` or a refusal, and is then counted in ``metrics``."""

    _body: bytearray
    _chunks: Chunks
    _deadline: float

    def __init__(
        self, exchange: Exchange, headers: Headers, route: Route, metrics: Metrics
    ) -> None:
        self._exchange, self._headers, self._route = exchange, headers, route
        self._metrics, self._began = metrics, perf_counter()

    def read(self) -> None:
        """Ask for the body, but never for more than the limit."""
        headers = self._headers
        if headers.get("content-encoding", "identity") != "identity":
            self.turn_away(Refusal(415, "send the body uncompressed"))
        elif not (length := headers.get("content-length")) or "transfer-encoding" in headers:
            self._body, self._chunks = bytearray(), self._exchange.reader()
            self._chunks.read(self._take, self._lost)
        elif int(length) > LARGEST_BODY:
            self.turn_away(_too_large())
        else:
            self._exchange.read(self.answer, self._lost)

    def answer(self, body: bytes) -> None:
        try:
            with _TURN:
                reply = self._route.answer(body, self._headers)
        except FtrlError as error:
            reply = refused(error)
        except Exception:
            log.exception("A request failed")
            reply = refused(Refusal(500, "the server failed. Its log says how"))
        self._send(reply)
        self._exchange.close()

    def _send(self, reply: Reply) -> None:
        self._metrics.observe(self._route.endpoint, reply.status, perf_counter() - self._began)
        self._exchange.write_bytes(reply.status, reply.headers, reply.body)

    def turn_away(self, error: FtrlError) -> None:
        """Refuse, and discard the body. Many clients read no reply until they have sent it all."""
        self._chunks = self._exchange.reader()
        self._refuse(error, has_ended=False)

    def _refuse(self, error: FtrlError, has_ended: bool) -> None:
        self._send(refused(error))
        self._deadline = perf_counter() + _DRAIN_SECONDS
        self._discard(b"", has_ended)

    def _take(self, chunk: bytes, is_last: bool) -> None:
        self._body += chunk
        if len(self._body) > LARGEST_BODY:
            self._refuse(_too_large(), is_last)
        elif is_last:
            self.answer(bytes(self._body))
        else:
            self._chunks.read(self._take, self._lost)

    def _discard(self, _: bytes, is_last: bool) -> None:
        if is_last or perf_counter() > self._deadline:
            self._exchange.close()
        else:
            self._chunks.read(self._discard, self._exchange.close)

    def _lost(self) -> None:
        self._refuse(FtrlError("the body was cut short"), has_ended=True)


def _too_large() -> Refusal:
    return Refusal(413, f"the body is past the limit of {LARGEST_BODY >> 20} MiB. Send less")
