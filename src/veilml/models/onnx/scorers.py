"""From features to scores, for each kind of scorer."""

from typing import assert_never

import numpy as np

from veilml.core.arrays import Floats, Ints
from veilml.core.errors import check_limit
from veilml.learn.taylor.monomials import Monomials, count_monomials, monomials
from veilml.models.kinds.binned import BinnedScorer
from veilml.models.kinds.boosted import BoostedScorer, HalfSpaces
from veilml.models.kinds.landmark import LandmarkScorer
from veilml.models.kinds.local import LocalScorer
from veilml.models.kinds.taylor import LinearScorer, TaylorScorer
from veilml.models.model import Scorer
from veilml.models.onnx.graph import DOUBLE, Graph
from veilml.models.scaling import Scaling


def scores(graph: Graph, scorer: Scorer, X: str) -> str:
    match scorer:
        case BinnedScorer():
            answers, halves = _answers(graph, scorer.half_spaces, X), scorer.steps / 2
            return _affine(graph, answers, halves, scorer.biases + halves.sum(axis=1))
        case BoostedScorer():
            return _affine(graph, _answers(graph, scorer.queries, X), scorer.weights, scorer.biases)
        case LandmarkScorer():
            return _affine(graph, _kernel(graph, scorer, X), scorer.weights, scorer.biases)
        case LinearScorer():
            return _affine(graph, _scaled(graph, X, scorer.scaling), scorer.weights, scorer.biases)
        case TaylorScorer():
            return _taylor(graph, scorer, _scaled(graph, X, scorer.scaling, scorer.columns))
        case LocalScorer():
            return _local(graph, scorer, _scaled(graph, X, scorer.scaling, scorer.columns))
    assert_never(scorer)


def _affine(graph: Graph, X: str, weights: Floats, biases: Floats) -> str:
    return graph.op("Add", graph.op("MatMul", X, weights.T), biases)


def _scaled(graph: Graph, X: str, scaling: Scaling, columns: Ints | None = None) -> str:
    if columns is not None:
        X = graph.op("Gather", X, columns, axis=1)
    X = graph.op("Add", graph.op("Mul", X, scaling.scale), scaling.shift)
    if scaling.limits is None:
        return X
    return graph.op("Min", graph.op("Max", X, scaling.limits[0]), scaling.limits[1])


def _answers(graph: Graph, queries: HalfSpaces, X: str) -> str:
    along = _scaled(graph, X, queries.scaling)
    if queries.slopes is None:
        along = graph.op("Gather", along, queries.columns, axis=1)
    else:
        along = graph.op("MatMul", along, queries.slopes.T)
    yes = graph.op("Cast", graph.op("Greater", along, queries.cuts), to=DOUBLE)
    return graph.op("Sub", graph.op("Add", yes, yes), 1.0)


def _kernel(graph: Graph, scorer: LandmarkScorer, X: str) -> str:
    # Gamma goes into the landmarks: onnxruntime would fold a lone factor in single precision.
    kernel, gamma, landmarks = scorer.kernel, scorer.gamma, scorer.landmarks
    X = graph.op("Sub", X, scorer.centre)
    if kernel.name == "linear":
        return graph.op("MatMul", X, landmarks.T)
    if kernel.name == "rbf":
        near = _affine(graph, X, 2 * gamma * landmarks, -gamma * np.vecdot(landmarks, landmarks))
        return graph.op(
            "Exp", graph.op("Sub", near, graph.op("Mul", graph.squared_norms(X), gamma))
        )
    inner = _affine(graph, X, gamma * landmarks, np.full(len(landmarks), kernel.coef0, np.float64))
    if kernel.name == "poly":
        return graph.op("Pow", inner, float(kernel.degree))
    return graph.op("Tanh", inner)


def _head(graph: Graph, squares: str, degree: int, unit: bool) -> str:
    if not unit:
        return graph.op("Exp", graph.op("Mul", squares, -0.5))
    series: str | float = 1.0
    for t in range(degree, 0, -1):
        series = graph.op("Add", graph.op("Div", graph.op("Mul", squares, series), float(t)), 1.0)
    return graph.op("Div", 1.0, graph.op("Sqrt", series))


def _monomials(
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


def _taylor(graph: Graph, scorer: TaylorScorer, X: str) -> str:
    """By Horner's rule, so that the features of the highest degree are never made."""
    terms = monomials(len(scorer.scaling.scale), scorer.degree)
    u, lower = _monomials(graph, X, scorer.gamma, terms, scorer.degree - 1, scorer.unit)
    table = terms.horner_table(scorer.weights).reshape(-1, terms.n_lower)
    by_column = graph.op(
        "Reshape", graph.op("MatMul", lower, table.T), [-1, scorer.n_scores, terms.n]
    )
    higher = graph.sum(graph.op("Mul", by_column, graph.op("Unsqueeze", u, [1])), keep=False)
    envelope = graph.op("Gather", lower, [0], axis=1)
    return graph.op("Add", higher, _affine(graph, envelope, scorer.weights[:, :1], scorer.biases))


def _local(graph: Graph, scorer: LocalScorer, X: str) -> str:
    """Every cell is padded to the widest, with columns that count for nothing."""
    widths = scorer.varying.sum(axis=1)
    terms = monomials(max(1, int(widths.max())), scorer.degree)
    shape = len(widths), scorer.n_scores, terms.count
    check_limit("padded weights", int(np.prod(shape)), 200_000_000, "Use fewer cells.")
    columns = np.argsort(-scorer.varying, axis=1, kind="stable")[:, : terms.n]
    weights = np.zeros(shape)
    for padded, width, own in zip(weights, widths.tolist(), scorer.cell_weights(), strict=True):
        small = monomials(width, scorer.degree)
        padded[:, small.positions(np.arange(width)[:, None], terms.n)[:, 0]] = own * small.norms
    middle = scorer.centres.mean(axis=0)
    spread = scorer.centres - middle
    near = _affine(graph, graph.op("Sub", X, middle), spread, -0.5 * np.vecdot(spread, spread))
    cell = graph.op("ArgMax", near, axis=1, keepdims=0)

    def own_cell(table: Floats | Ints) -> str:
        return graph.op("Gather", table, cell)

    offsets = graph.op("Sub", X, own_cell(scorer.centres))
    offsets = graph.op("Mul", offsets, own_cell(scorer.varying.astype(np.float64)))
    offsets = graph.op("GatherElements", offsets, own_cell(columns), axis=1)
    _, values = _monomials(graph, offsets, scorer.gamma, terms, scorer.degree)
    products = graph.op("Mul", own_cell(weights), graph.op("Unsqueeze", values, [1]))
    return graph.op("Add", graph.sum(products, keep=False), own_cell(scorer.biases))
