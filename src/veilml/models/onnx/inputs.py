"""From a graph's inputs to the model's features: the schema's preprocessing."""

import numpy as np

from veilml.models.interface import Interface
from veilml.models.onnx import pipeline
from veilml.models.onnx.encoding import encode
from veilml.models.onnx.graph import DOUBLE, STRING, Graph
from veilml.models.onnx.spellings import category_codes
from veilml.tables.parsing.text import as_number
from veilml.tables.schema import Category, Number, Schema


def features(graph: Graph, interface: Interface) -> str:
    """An input for each of the schema's columns; without names, one matrix `X`."""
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
    parts = [
        _scaled(graph, graph.input(column.name, DOUBLE, 1), [column], schema, keep_missing)
        if isinstance(column, Number)
        else _one_hot(graph, graph.input(column.name, STRING, 1), column, schema)
        for column in schema.columns
    ]
    return graph.op("Concat", *parts, axis=1)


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
