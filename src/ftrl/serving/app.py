"""The routes, as an RSGI application. One event loop answers all of a worker's requests."""

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterable, Awaitable, Callable
from time import perf_counter
from typing import NamedTuple, Protocol

import orjson
from granian.rsgi import Headers, RSGIProtocolError, RSGIReadError, Scope

from ftrl.errors import FtrlError
from ftrl.serving import inference
from ftrl.serving.access import Access, Privilege
from ftrl.serving.keepers import Keeper, Learning
from ftrl.serving.messages import LARGEST_BODY, Refusal, Reply, refused, rows_of

_DRAIN_SECONDS = 2
_LOST = RSGIReadError, RSGIProtocolError
log = logging.getLogger("ftrl.serving")


class Exchange(Protocol):
    """What the application uses of an RSGI request."""

    def read(self) -> Awaitable[bytes]: ...
    def reader(self) -> AsyncIterable[bytes]: ...
    def write_bytes(self, status: int, headers: list[tuple[str, str]], body: bytes) -> None: ...


class Route(NamedTuple):
    method: str
    privilege: Privilege
    answer: Callable[[bytes, Headers], Reply]
    endpoint: str = "other"  # its label in the metrics


class App:
    """Answers requests with the model that ``keeper`` holds. ``name`` is its name under /v2."""

    def __init__(self, keeper: Keeper, access: Access, name: str) -> None:
        self._keeper, self._access, self._name = keeper, access, name
        self._metrics = keeper.metrics

        def page(privilege: Privilege, contents: Callable[[], object]) -> Route:
            return Route("GET", privilege, lambda *_: Reply(orjson.dumps(contents())))

        probe, use, model = Privilege.PROBE, Privilege.USE, f"/v2/models/{name}"
        self._routes = {
            "/predict": Route("POST", use, self._predict, "predict"),
            "/health": page(probe, self._health),
            "/metrics": Route("GET", use, lambda *_: self._metrics.page()),
            "/v2": page(use, lambda: inference.SERVER),
            "/v2/health/live": page(probe, lambda: {"live": True}),
            "/v2/health/ready": page(probe, lambda: {"ready": True}),
            "/v2/repository/index": page(use, self._index)._replace(method="POST"),
            model: page(use, lambda: inference.metadata(keeper.served, name)),
            f"{model}/ready": page(probe, lambda: {"name": name, "ready": True}),
            f"{model}/infer": Route("POST", use, self._infer, "infer"),
        }
        if isinstance(keeper, Learning):
            self._routes["/learn"] = Route("POST", Privilege.CHANGE, self._learn, "learn")
        self._unknown = Route("", use, self._not_found)

    async def __rsgi__(self, scope: Scope, exchange: Exchange) -> None:
        began, headers, body = perf_counter(), scope.headers, None
        route = self._routes.get(scope.path, self._unknown)
        try:
            if route.privilege >= self._access.guarded:
                self._access.admit(headers.get("authorization"))
            if scope.method != route.method and route.method:
                raise Refusal(405, f"use {route.method} here", [("allow", route.method)])
            body = await _body(exchange, headers) if route.method == "POST" else b""
            reply = route.answer(body, headers)
        except FtrlError as error:
            reply = refused(error)
        except _LOST:
            reply = refused(FtrlError("the body was cut short"))
        except Exception:
            log.exception("A request failed")
            reply = refused(Refusal(500, "the server failed. Its log says how"))
        self._metrics.observe(route.endpoint, reply.status, perf_counter() - began)
        exchange.write_bytes(reply.status, reply.headers, reply.body)
        if body is None:
            await _drain(exchange.reader)

    def _predict(self, body: bytes, _: Headers) -> Reply:
        served, rows = self._keeper.served, rows_of(body)
        predictions = served.predict(rows).tolist()
        if classes := served.classes:
            predictions = [dict(zip(classes, chances, strict=True)) for chances in predictions]
        self._metrics.add("predicted_rows", len(rows))
        return Reply(orjson.dumps({"predictions": predictions}))

    def _learn(self, body: bytes, _: Headers) -> Reply:
        assert isinstance(self._keeper, Learning)
        self._keeper.learn(rows := rows_of(body))
        return Reply(orjson.dumps({"rows": len(rows)}))

    def _infer(self, body: bytes, headers: Headers) -> Reply:
        json_length = headers.get(inference.JSON_LENGTH)
        reply, rows = inference.infer(self._keeper.served, self._name, body, json_length)
        self._metrics.add("predicted_rows", rows)
        return reply

    def _health(self) -> dict[str, str]:
        """A degraded server still predicts, so its status is 200 too."""
        if self._metrics.highest("degraded"):
            return {"status": "degraded", "warning": self._keeper.warning}
        return {"status": "ok"}

    def _index(self) -> list[dict[str, str]]:
        return [{"name": self._name, "state": "READY"}]

    def _not_found(self, *_: object) -> Reply:
        learn = "" if "/learn" in self._routes else ". For /learn, start the server with --learn"
        raise Refusal(404, f"the paths are {', '.join(self._routes)}{learn}")


async def _body(exchange: Exchange, headers: Headers) -> bytes:
    """Read a body, but never more than the limit."""
    if headers.get("content-encoding", "identity") != "identity":
        raise Refusal(415, "send the body uncompressed")
    if (length := headers.get("content-length")) and "transfer-encoding" not in headers:
        _require_small(int(length))
        return await exchange.read()
    body, chunks = bytearray(), exchange.reader()
    async for chunk in chunks:
        body += chunk
        if len(body) > LARGEST_BODY:
            await _drain(lambda: chunks)
            break
    _require_small(len(body))
    return bytes(body)


def _require_small(size: int) -> None:
    if size > LARGEST_BODY:
        raise Refusal(413, f"the body is past the limit of {LARGEST_BODY >> 20} MiB. Send less")


async def _drain(reader: Callable[[], AsyncIterable[bytes]]) -> None:
    """Discard a refused body. Many clients read no reply until they have sent it all."""
    with contextlib.suppress(TimeoutError, *_LOST):
        async with asyncio.timeout(_DRAIN_SECONDS):
            async for _ in reader():
                pass
