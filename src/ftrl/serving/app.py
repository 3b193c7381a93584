"""The routes."""

from collections.abc import Callable

import orjson
from granian.rsgi import Headers, Scope

from ftrl.serving import inference
from ftrl.serving.access import Access, Privilege
from ftrl.serving.keepers import Keeper, Learning
from ftrl.serving.messages import Refusal, Reply, rows_of
from ftrl.serving.request import Exchange, Request, Route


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
        self._unknown = page(use, dict)._replace(method="")

    def on_request(self, exchange: Exchange, scope: Scope) -> None:
        headers, route = scope.headers, self._routes.get(scope.path, self._unknown)
        request = Request(exchange, headers, route, self._metrics)
        try:
            if route.privilege >= self._access.guarded:
                self._access.admit(headers.get("authorization"))
            if scope.method != route.method:
                raise self._wrong(route)
            if scope.query_string and route.method == "POST":
                raise Refusal(400, "the server takes no options after the path. Leave out the ?")
        except Refusal as refusal:
            request.turn_away(refusal)
        else:
            request.read()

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

    def _wrong(self, route: Route) -> Refusal:
        if route is not self._unknown:
            return Refusal(405, f"use {route.method} here", [("allow", route.method)])
        learn = "" if "/learn" in self._routes else ". For /learn, start the server with --learn"
        return Refusal(404, f"the paths are {', '.join(self._routes)}{learn}")
