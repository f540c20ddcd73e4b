"""A pipeline's stored steps in a graph, as `Preprocessing.apply` computes them."""

import numpy as np

from veilml.models.onnx.graph import DOUBLE, INT64, STRING, Graph
from veilml.models.pipeline.preprocessing import REFUSED, Lookup, Preprocessing


def features(graph: Graph, preprocessing: Preprocessing) -> str:
    steps = preprocessing.arrays()
    x = graph.op("Gather", _sources(graph, preprocessing), steps.source, axis=1)
    x = graph.op(
        "Where", np.isnan(steps.slot), x, graph.as_double(graph.op("Equal", x, steps.slot))
    )
    scaled = graph.op("Mul", graph.op("Sub", x, steps.center), steps.scale)
    scaled = graph.op("Add", scaled, steps.shift)
    scaled = graph.op("Min", graph.op("Max", scaled, steps.low), steps.high)
    scaled = graph.op("Where", graph.op("Equal", x, steps.marker), steps.marker_fill, scaled)
    return graph.op("Where", graph.op("IsNaN", x), steps.fill, scaled)


def _sources(graph: Graph, preprocessing: Preprocessing) -> str:
    """With text, there is an input for each column in use; without, one matrix `X`."""
    if texts := set(preprocessing.text_columns):
        columns = {
            column: graph.input(
                preprocessing.name(column), STRING if column in texts else DOUBLE, 1
            )
            for column in preprocessing.used_columns
        }
        sources = [columns[column] for column in preprocessing.number_columns]
    else:
        X = graph.input("X", DOUBLE, preprocessing.n_columns)
        encoded = sorted({lookup.column for lookup in preprocessing.lookups})
        columns = {column: graph.op("Gather", X, [column], axis=1) for column in encoded}
        sources = [graph.op("Gather", X, np.array(preprocessing.number_columns), axis=1)]
    sources += [_slots(graph, columns[lookup.column], lookup) for lookup in preprocessing.lookups]
    return graph.op("Concat", *sources, axis=1)


def _slots(graph: Graph, values: str, lookup: Lookup) -> str:
    find = _text_slots if lookup.is_text else _number_slots
    slots = find(graph, values, lookup)
    if lookup.unknown_slot == REFUSED:
        # ONNX has no assertion, but an index outside its array is an error.
        index = graph.op("Cast", graph.op("Equal", slots, REFUSED), to=INT64)
        slots = graph.op("Add", slots, graph.op("Gather", [0], index))
    return graph.as_double(slots)


def _text_slots(graph: Graph, values: str, lookup: Lookup) -> str:
    slots = {"": lookup.missing_slot}
    for spellings in (lookup.keys, lookup.categories):
        slots |= dict(zip(map(str, spellings), lookup.slots, strict=True))
    return graph.op(
        "LabelEncoder",
        values,
        keys_strings=list(slots),
        values_int64s=list(slots.values()),
        default_int64=lookup.unknown_slot,
    )


def _number_slots(graph: Graph, values: str, lookup: Lookup) -> str:
    # The first match counts. A last column, which always matches, stands for an unknown number.
    matches = [graph.op("IsNaN", values)]
    if lookup.categories:
        matches.append(graph.op("Equal", values, np.array(lookup.categories, dtype=float)))
    matches.append(graph.op("Not", matches[0]))
    first = graph.op("ArgMax", graph.as_double(graph.op("Concat", *matches, axis=1)), axis=1)
    return graph.op("Gather", [lookup.missing_slot, *lookup.slots, lookup.unknown_slot], first)
