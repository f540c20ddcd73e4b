"""A learned encoding as ONNX."""

import numpy as np

from veilml.learn.encoding.record import Encoding
from veilml.models.onnx.graph import Graph


def encode(graph: Graph, X: str, encoding: Encoding) -> str:
    is_missing = graph.op("IsNaN", X)
    X = graph.op("Where", is_missing, encoding.fills, X)
    terms = []
    if len(encoding.curved):
        terms.append(graph.op("MatMul", _curves(graph, X, encoding), encoding.curve_weights))
    if len(encoding.flagged):
        flags = graph.op("Gather", graph.as_double(is_missing), encoding.flagged, axis=1)
        terms.append(graph.op("MatMul", flags, encoding.flag_weights))
    if len(encoding.linear):
        values = graph.op("Gather", X, encoding.linear, axis=1)
        terms.append(graph.op("MatMul", values, encoding.linear_weights))
    return graph.op("Sum", *terms, encoding.offset)


def _curves(graph: Graph, X: str, encoding: Encoding) -> str:
    """A piecewise linear curve is its first height plus one ramp between each two knots."""
    values = graph.op("Gather", X, encoding.curved[:, None], axis=1)
    starts = encoding.knots[:, :-1]
    progress = graph.op("Div", graph.op("Sub", values, starts), np.diff(encoding.knots))
    ramps = graph.op("Min", graph.op("Max", progress, 0.0), 1.0)
    rises = graph.sum(graph.op("Mul", ramps, np.diff(encoding.heights)), keep=False)
    return graph.op("Add", rises, encoding.heights[:, 0])
