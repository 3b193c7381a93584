"""A model's whole graph, and its file."""

import math

import orjson

from ftrl.errors import needing

with needing("onnx"):
    from onnx import ModelProto, helper

    from ftrl.model.onnx.checking import require_agreement

from ftrl.io.output import replacing
from ftrl.learners.parts import ScoreParts
from ftrl.maths.scores import prediction
from ftrl.model.core import Core
from ftrl.model.data import Path
from ftrl.model.onnx.features import MATRIX, Reading
from ftrl.model.onnx.graph import Graph, Tensor
from ftrl.model.onnx.lexicon import NotExportable
from ftrl.model.onnx.scores import scores_of

_LARGEST_FILE = (1 << 31) - 1  # bytes; the format allows no more


def _prediction(core: Core, scores: Tensor) -> Tensor:
    loss = core.labels.loss
    if loss.many_classes:
        return scores.op("Softmax", axis=1)
    score = (scores.sum(1) + core.settings.shift).op("Max", float(core.state.floor[0]))
    if loss.name == "logistic":  # ONNX Runtime's own Sigmoid loses the digits of a tiny chance
        return ((score * -1.0).op("Exp") + 1.0).op("Reciprocal")
    if loss.name == "poisson":
        return score.op("Exp").op("Min", prediction(loss.code, math.inf))
    return score


def _graph_of(core: Core, parts: ScoreParts) -> tuple[ModelProto, Reading]:
    graph = Graph([*core.schema.roles, MATRIX])
    reading = Reading(graph, core)
    shape = [core.state.outputs] if core.labels.loss.many_classes else []
    scores = scores_of(parts, reading)
    scores = scores + reading.offset if reading.offset else scores
    model = graph.finished(_prediction(core, scores), *shape)
    facts = {"loss": core.labels.loss.name, "classes": orjson.dumps(core.classes).decode()}
    helper.set_model_props(model, facts)
    return model, reading


def export(core: Core, path: Path) -> int:
    """Write a graph that predicts what the model does, or raise. Return its linear weights."""
    if not core.started:
        raise NotExportable("it has learned nothing")
    if core.settings.levels:
        raise NotExportable("it predicts several quantiles")
    parts = core.state.score_parts(core.vocabulary.owners)
    model, reading = _graph_of(core, parts)
    if model.ByteSize() > _LARGEST_FILE:
        raise NotExportable("its graph is past the format's limit of 2 GB")
    contents = model.SerializeToString()
    require_agreement(contents, core, reading)
    with replacing(path) as file:
        file.write(contents)
    return int(parts.weights.any(axis=1).sum() + parts.pairs.weights.any(axis=1).sum())
