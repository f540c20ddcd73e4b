"""A DataFrame's columns of reports and of true values, as `ReconstructedNB` reads them."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from veilml.collect.mechanisms.mechanism import OTHER, Mechanism, ResponseMechanism
from veilml.collect.reconstruction.bins import MAX_BINS
from veilml.collect.reconstruction.reports import Column, number_reader
from veilml.core.errors import VeilError, warn
from veilml.tables.parsing.numbers import NumberReader
from veilml.tables.parsing.text import positions, quote, quote_some
from veilml.tables.schema import Category, Schema
from veilml.tables.table import Table


def read_columns(
    frame: Any, table: Table, mechanisms: Mapping[str, Mechanism | None], schema: Schema | None
) -> list[Column]:
    """`table` holds the frame's cells. A column without a mechanism is in the clear."""
    if schema:
        return _declared_columns(table, mechanisms, schema)
    readers = [number_reader(table, mechanisms, ())]
    coded = set()
    if isinstance(frame, pd.DataFrame):  # The categories of polars are always text.
        coded = {str(name).strip() for name in frame.select_dtypes("category").columns}
    return [
        Column.of_words(readers, name, MAX_BINS)
        if mechanism is None and name in coded
        else Column.read(readers, name, mechanism)
        for name, mechanism in mechanisms.items()
    ]


def check_classes(names: Sequence[str], schema: Schema) -> None:
    found = positions(names, schema.classes)
    if (found < 0).any():
        unknown = names[int(found.argmin())]
        raise VeilError(
            f"y holds {quote(unknown)}, which is not one of the schema's classes "
            f"{quote_some(schema.classes)}."
        )


def _declared_columns(
    table: Table, mechanisms: Mapping[str, Mechanism | None], schema: Schema
) -> list[Column]:
    if dates := [column.name for column in schema.columns if column.type == "date"]:
        raise VeilError(
            f"The schema has {quote_some(dates)} as dates, which a model of randomized rows does "
            "not take. Make them numbers, such as the year, or leave them out."
        )
    numeric = [column.name for column in schema.columns if not isinstance(column, Category)]
    reader = number_reader(table, {name: mechanisms[name] for name in numeric}, schema.missing)
    columns = []
    for declared in schema.columns:
        name = declared.name
        mechanism = mechanisms[name]
        if mechanism:
            if isinstance(declared, Category) != isinstance(mechanism, ResponseMechanism):
                raise VeilError(
                    f"The schema has {quote(name)} as a {declared.type}, which its randomizer "
                    f"does not take ({mechanism})."
                )
            columns.append(Column.read([reader], name, mechanism))
        elif isinstance(declared, Category):
            columns.append(_clear_categories(reader, declared))
        else:
            columns.append(Column(name, reader.read(table.require(name)), None))
    return columns


def _clear_categories(reader: NumberReader, declared: Category) -> Column:
    words, rows = reader.table.distinct(reader.table.require(declared.name), reader.missing)
    codes = positions(words, declared.categories)
    if declared.other:
        codes[codes < 0] = len(declared.categories)
        return Column(declared.name, codes[rows].astype(float), None, (*declared.categories, OTHER))
    if unknown := [word for word, code in zip(words, codes, strict=True) if word and code < 0]:
        warn(
            f"X: column {quote(declared.name)} has categories that the schema lacks, "
            f"{quote_some(unknown, 3)}. They count as missing."
        )
    return Column(
        declared.name, np.where(codes < 0, np.nan, codes)[rows], None, declared.categories
    )
