"""Reading a labeled table for a model that is already fitted."""

from collections.abc import Sequence
from typing import Any

from veilml.core.arrays import Ints
from veilml.models.interface import Interface
from veilml.tables.frames import as_table
from veilml.tables.io.dialect import Dialect
from veilml.tables.schema.encode import encode_labels, labelled_rows
from veilml.tables.source import with_index_columns
from veilml.tables.table import Table
from veilml.tables.training import Roles


def read_labeled(
    interface: Interface, source: Any, label: Any, dialect: Dialect, also: Sequence[str] = ()
) -> tuple[Table, str, Ints]:
    """The rows that have a label, the name of its column, and their class numbers.

    `also` names further columns that the caller will use.
    """
    if label is None and interface.schema:
        label = interface.schema.label
    roles = Roles.of(label, None, None, None, None)
    source = with_index_columns(source, [*roles.names, *also])
    rows = as_table(source, dialect, [*interface.columns, *roles.names, *also])
    name = roles.label_in(rows)
    rows = labelled_rows(rows, name, interface.missing)
    return rows, name, encode_labels(rows, name, interface.class_names)
