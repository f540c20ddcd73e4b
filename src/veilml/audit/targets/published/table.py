"""Opening a published table for the audit, and working out what was done to each column."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from veilml.audit.targets.target import Request, is_path
from veilml.core.arrays import Ints
from veilml.core.errors import VeilError
from veilml.core.guarantee import Guarantee
from veilml.publish.config import Roles
from veilml.publish.perturbation.key import TableKey, open_table_key
from veilml.publish.result import Published
from veilml.publish.statement import Statement
from veilml.tables.frames import as_table
from veilml.tables.io.dialect import Dialect
from veilml.tables.parsing.domain import DomainReader
from veilml.tables.parsing.text import positions, quote_some
from veilml.tables.source import columns, reader_of
from veilml.tables.table import Table

_NO_CLAIM = Guarantee(
    "none", "whoever reads the table", reveals=("No guarantee came with this table.",)
)


@dataclass(frozen=True, eq=False)
class PublishedTable:
    name: str
    table: Table
    statement: Statement | None
    key: TableKey | None

    @property
    def guarantee(self) -> Guarantee:
        return self.statement.guarantee if self.statement else _NO_CLAIM


def open_table(source: Any, request: Request) -> PublishedTable:
    if isinstance(source, Published):
        table = reader_of(source.table).table
        return PublishedTable("a table", table, source.statement, source.key)
    name = "a table"
    statement = None
    if is_path(source):
        name = Path(source).name
        statement = Statement.beside(Path(source))
    # The reading options are for a table that another tool wrote.
    table = reader_of(as_table(source, Dialect() if statement else request.dialect)).table
    key = request.key
    if is_path(key):
        key = open_table_key(key, statement.table_id if statement else None)
    elif key is not None and not isinstance(key, TableKey):
        raise VeilError("`key` must be the key of a published table, or its path.")
    return PublishedTable(name, table, statement, key)


def roles_of(
    subject: PublishedTable, published: DomainReader, original: DomainReader, request: Request
) -> Roles:
    """Names are as the published table spells them, but those that a projection replaced."""
    table = published.table
    roles = subject.statement.roles if subject.statement else _inferred(published, original)
    needed = roles.quasi + roles.perturbed
    if absent := [name for name in needed if not original.table.find(name)]:
        raise VeilError(
            f"{original.table.name} has no column {quote_some(absent)}. Pass the table that was "
            "published from."
        )
    quasi = columns(table, request.quasi or roles.quasi)
    # The label stands in for a sensitive column.
    name = request.roles.label or getattr(request.y, "name", None)
    label = [name] if name is not None and table.find(str(name)) else []
    sensitive = columns(table, request.sensitive or [*filter(table.find, roles.sensitive)] or label)
    unchanged = tuple(name for name in roles.unchanged if table.find(name) and name not in quasi)
    return replace(roles, quasi=quasi, sensitive=sensitive, unchanged=unchanged)


def original_places(
    subject: PublishedTable, published: DomainReader, original: DomainReader, roles: Roles
) -> Ints:
    """Each published row's place in the original, by the key or its unchanged cells; or −1."""
    ours, theirs = _marks(published, original, roles)
    if subject.key:
        order = subject.key.order
        is_sound = len(order) == len(ours) and order.min() >= 0 and order.max() < len(theirs)
        if not (is_sound and np.mean(theirs[order] == ours) > 0.9):
            raise VeilError(
                "The rows do not follow the key. Pass both tables in the order that they had when "
                "the one was published from the other."
            )
        return order
    is_lone = ~pd.Series(theirs).duplicated(keep=False).to_numpy()
    places = np.append(np.flatnonzero(is_lone), -1)
    return np.asarray(places[pd.Index(theirs[is_lone]).get_indexer(ours)])


def _marks(published: DomainReader, original: DomainReader, roles: Roles) -> tuple[Ints, Ints]:
    """A number for each row of either table. Rows with the same unchanged cells share it."""
    marks = np.zeros(len(published.table) + len(original.table), np.int64)
    for name in filter(original.table.find, roles.unchanged):
        ours = published.read(name, "category")
        theirs = original.read(original.table.require(name), "category")
        found = positions(ours.words, theirs.words)
        if (found >= 0).all():  # Otherwise its spelling was made plain.
            codes = np.append(found[ours.codes], theirs.codes)
            marks = pd.factorize(marks * len(theirs) + codes)[0]
    return marks[: len(published.table)], marks[len(published.table) :]


def _inferred(published: DomainReader, original: DomainReader) -> Roles:
    """A column with values that the original lacks was perturbed if they are numbers."""
    quasi = []
    perturbed = []
    unchanged = []
    shared = {
        name: found for name in published.table.columns if (found := original.table.find(name))
    }
    if not shared:
        raise VeilError(f"{published.table.name} and {original.table.name} share no column.")
    for name, spelled in shared.items():
        ours, theirs = published.read(name, "category"), original.read(spelled, "category")
        is_new = (positions(ours.words, theirs.words) < 0) & np.not_equal(ours.words, "")
        if not is_new.any():
            unchanged.append(name)
        elif len(ours) > len(ours.codes) / 2 and published.numbers.holds_numbers(name):
            perturbed.append(name)
        else:
            quasi.append(name)
    # Where nothing was changed, any column may be one that a reader knows.
    quasi = quasi if quasi or perturbed else unchanged
    return Roles(tuple(quasi), (), tuple(perturbed), tuple(unchanged), ())
