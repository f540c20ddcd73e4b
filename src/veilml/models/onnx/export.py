"""A whole model as ONNX: labels first, then each class's score, then any probabilities."""

import json
from dataclasses import asdict

import numpy as np
import onnx
from onnx import helper

from veilml.learn.calibration import Calibration
from veilml.models.kinds.voting import pair_ends
from veilml.models.model import Model
from veilml.models.onnx import inputs, spellings
from veilml.models.onnx.graph import DOUBLE, STRING, Graph


def to_onnx(model: Model) -> onnx.ModelProto:
    graph = Graph()
    classes = model.classes_
    raw = model.scorer.to_onnx(graph, inputs.features(graph, model.interface))
    scores = ranked = raw
    if model.voting:
        scores, votes = _vote(graph, raw, len(classes))
        ranked = scores if model.voting.break_ties else votes
    elif len(classes) == 2:
        scores = ranked = graph.op("Mul", graph.op("Sub", raw, model.cut()), [-1.0, 1.0])
    if model.calibration:
        odds = _log_odds(graph, scores if model.voting else raw, model.calibration)
        logs = graph.op("Mul", odds, [0.0, 1.0]) if len(classes) == 2 else _log_sigmoid(graph, odds)
        probabilities = graph.op("Softmax", logs, axis=1)
        if model.reorders_classes:
            weights = model.unequal_weights()
            scores = ranked = odds if weights is None else graph.op("Add", logs, np.log(weights))
        elif model.voting:
            ranked = probabilities
    is_text = classes.dtype.kind in "UO"
    names = np.array(model.interface.class_names, dtype=object) if is_text else classes
    labels = graph.op("Gather", names, graph.op("ArgMax", ranked, axis=1, keepdims=0))
    graph.output(
        "prediction", labels, STRING if is_text else helper.np_dtype_to_tensor_dtype(classes.dtype)
    )
    graph.output("scores", scores, DOUBLE, len(classes))
    if model.calibration:
        graph.output("probabilities", probabilities, DOUBLE, len(classes))
    proto = graph.model()
    proto.doc_string = str(model.guarantee)
    facts = {"classes": model.interface.classes, "guarantee": asdict(model.guarantee)}
    facts["columns"] = model.interface.columns
    if graph.matches_text:
        facts["spellings"] = spellings.LIMITS
    helper.set_model_props(proto, {key: json.dumps(value) for key, value in facts.items()})
    return proto


def notes_of(proto: onnx.ModelProto) -> tuple[str, ...]:
    """Where a graph from `to_onnx` reads its input differently from the model."""
    return tuple(json.loads(fact.value) for fact in proto.metadata_props if fact.key == "spellings")


def _vote(graph: Graph, by_pair: str, n_classes: int) -> tuple[str, str]:
    first, second = pair_ends(n_classes)
    wins = graph.op("Cast", graph.op("Greater", by_pair, 0.0), to=DOUBLE)
    votes = graph.op("Add", graph.op("MatMul", wins, first - second), second.sum(axis=0))
    sums = graph.op("MatMul", by_pair, first - second)
    squeeze = graph.op("Mul", graph.op("Add", graph.op("Abs", sums), 1.0), 3.0)
    return graph.op("Add", votes, graph.op("Div", sums, squeeze)), votes


def _log_odds(graph: Graph, scores: str, calibration: Calibration) -> str:
    return graph.op("Add", graph.op("Mul", scores, calibration.slopes), calibration.offsets)


def _log_sigmoid(graph: Graph, odds: str) -> str:
    # log sigmoid(z) = min(z, 0) − log(1 + exp(−|z|)), which cannot overflow.
    tail = graph.op("Exp", graph.op("Neg", graph.op("Abs", odds)))
    return graph.op("Sub", graph.op("Min", odds, 0.0), graph.op("Log", graph.op("Add", tail, 1.0)))
