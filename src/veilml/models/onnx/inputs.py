"""From a graph's inputs to the model's features: the schema's preprocessing."""

from dataclasses import replace

import numpy as np

from veilml.core.arrays import Floats
from veilml.learn.encoding.record import Encoding
from veilml.models.interface import Interface
from veilml.models.onnx import dates, pipeline
from veilml.models.onnx.encoding import encode
from veilml.models.onnx.graph import DOUBLE, STRING, Graph
from veilml.models.onnx.spellings import category_codes
from veilml.tables.parsing.text import as_number
from veilml.tables.schema import Category, Column, Date, Number, Schema
from veilml.tables.schema.encode import is_wide


def features(graph: Graph, interface: Interface) -> str:
    """An input for each of the schema's columns; without names, one matrix `X`."""
    schema = interface.schema
    if schema and interface.encoding and any(map(is_wide, schema.columns)):
        return _encoded_by_lookup(graph, schema, interface.encoding)
    X = _unencoded(graph, interface)
    return encode(graph, X, interface.encoding) if interface.encoding else X


def _unencoded(graph: Graph, interface: Interface) -> str:
    schema = interface.schema
    keep_missing = interface.encoding is not None
    if schema is None:
        if interface.preprocessing:
            X = pipeline.features(graph, interface.preprocessing)
        else:
            X = graph.input("X", DOUBLE, interface.n_features)
        if interface.fills:
            X = graph.op("Where", graph.op("IsNaN", X), interface.fills, X)
        return X
    numbers = [column for column in schema.columns if isinstance(column, Number)]
    if schema.is_indexed:
        return _scaled(graph, graph.input("X", DOUBLE, len(numbers)), numbers, schema, keep_missing)
    parts = [_column(graph, column, schema, keep_missing) for column in schema.columns]
    return graph.op("Concat", *parts, axis=1)


def _column(graph: Graph, column: Column, schema: Schema, keep_missing: bool) -> str:
    values = graph.input(column.name, DOUBLE if column.type == "number" else STRING, 1)
    if isinstance(column, Category):
        return _one_hot(graph, values, column, schema)
    if isinstance(column, Date):
        days = dates.days(graph, values, column, schema.missing)
        # A missing word such as 0 is not the first day of 1970.
        return _scaled(graph, days, [column], replace(schema, missing=()), keep_missing)
    return _scaled(graph, values, [column], schema, keep_missing)


def _encoded_by_lookup(graph: Graph, schema: Schema, encoding: Encoding) -> str:
    """The encoding is linear in a category's features, so a wide one needs no one-hot matrix."""
    weights = np.zeros((encoding.n_inputs, encoding.n_outputs))
    np.add.at(weights, encoding.linear, encoding.linear_weights)
    is_linear = np.ones(encoding.n_inputs, dtype=bool)
    is_linear[encoding.curved] = is_linear[encoding.flagged] = False
    terms = []
    parts = []
    kept: list[int] = []
    start = 0
    for column in schema.columns:
        places = range(start, start + len(column.features))
        start = places.stop
        if isinstance(column, Category) and is_wide(column) and is_linear[places].all():
            terms.append(_looked_up(graph, column, schema, weights[places]))
        else:
            parts.append(_column(graph, column, schema, keep_missing=True))
            kept += places
    rest = replace(
        encoding,
        fills=encoding.fills[kept],
        curved=np.searchsorted(kept, encoding.curved),
        flagged=np.searchsorted(kept, encoding.flagged),
        linear=np.arange(len(kept)),
        linear_weights=weights[kept],
    )
    others = encode(graph, graph.op("Concat", *parts, axis=1), rest) if parts else encoding.offset
    return graph.op("Sum", *terms, others)


def _looked_up(graph: Graph, column: Category, schema: Schema, weights: Floats) -> str:
    values = graph.input(column.name, STRING, 1)
    codes = category_codes(graph, values, column.categories, schema.missing)
    # Without `other`, the code of an unknown category is that of the added row of zeros.
    table = np.pad(weights, ((0, 1), (0, 0)))
    return graph.op("Gather", table, graph.op("Squeeze", codes, [1]))


def _scaled(
    graph: Graph, values: str, columns: list[Number], schema: Schema, keep_missing: bool
) -> str:
    missing = graph.op("IsNaN", values)
    for marker in map(as_number, schema.missing):
        if marker is not None:
            missing = graph.op("Or", missing, graph.op("Equal", values, float(marker)))
    fill, middle, scale = np.array([(c.fill, c.middle, c.scale) for c in columns], dtype=float).T
    if keep_missing:
        fill = np.full_like(fill, np.nan)
    return graph.op("Mul", graph.op("Sub", graph.op("Where", missing, fill, values), middle), scale)


def _one_hot(graph: Graph, values: str, column: Category, schema: Schema) -> str:
    found = category_codes(graph, values, column.categories, schema.missing)
    return graph.op("Cast", graph.op("Equal", found, np.arange(len(column.features))), to=DOUBLE)
