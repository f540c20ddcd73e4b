"""Parts of a graph that several kinds of model share. Importing this does not load onnx."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from veilml.core.arrays import Floats, Ints
from veilml.learn.taylor.monomials import Monomials, count_monomials
from veilml.models.scaling import Scaling

if TYPE_CHECKING:
    from veilml.models.onnx.graph import Graph


def affine(graph: Graph, X: str, weights: Floats, biases: Floats) -> str:
    return graph.op("Add", graph.op("MatMul", X, weights.T), biases)


def scaled(graph: Graph, X: str, scaling: Scaling, columns: Ints | None = None) -> str:
    if columns is not None:
        X = graph.op("Gather", X, columns, axis=1)
    X = graph.op("Add", graph.op("Mul", X, scaling.scale), scaling.shift)
    if scaling.limits is None:
        return X
    return graph.op("Min", graph.op("Max", X, scaling.limits[0]), scaling.limits[1])


def expanded(
    graph: Graph, X: str, gamma: float, terms: Monomials, degree: int, unit: bool = False
) -> tuple[str, str]:
    """u = √(2γ)·x, and the envelope times its monomials up to `degree`."""
    u = graph.op("Mul", X, np.full(terms.n, np.sqrt(2 * gamma)))
    levels = [_head(graph, graph.squared_norms(u), terms.degree, unit)]
    (first, rest), start = terms.factors, 0
    for t in range(1, degree + 1):
        run = slice(count_monomials(terms.n, t - 1) - 1, count_monomials(terms.n, t) - 1)
        lower = graph.op("Gather", levels[-1], rest[run] - start, axis=1)
        levels.append(graph.op("Mul", lower, graph.op("Gather", u, first[run], axis=1)))
        start = run.start + 1
    return u, graph.op("Concat", *levels, axis=1)


def _head(graph: Graph, squares: str, degree: int, unit: bool) -> str:
    if not unit:
        return graph.op("Exp", graph.op("Mul", squares, -0.5))
    series: str | float = 1.0
    for t in range(degree, 0, -1):
        series = graph.op("Add", graph.op("Div", graph.op("Mul", squares, series), float(t)), 1.0)
    return graph.op("Div", 1.0, graph.op("Sqrt", series))
