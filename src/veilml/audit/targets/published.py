"""Opening a published table for the audit, and working out what was done to each column."""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from veilml.core.arrays import Ints
from veilml.core.errors import VeilError
from veilml.core.files import PathLike
from veilml.core.guarantee import Guarantee
from veilml.publish.config import Roles
from veilml.publish.perturbation.key import TableKey, open_table_key
from veilml.publish.result import Published
from veilml.publish.statement import Statement
from veilml.tables.io.formats import parquet
from veilml.tables.io.read import READ_ONLY_SUFFIXES, Dialect, read_table
from veilml.tables.io.sidecar import path_beside
from veilml.tables.parsing.domain import DomainReader
from veilml.tables.parsing.text import positions, quote_some
from veilml.tables.source import columns, reader_of
from veilml.tables.table import Table

_SUFFIXES = (".csv", ".tsv", ".csv.gz", ".tsv.gz", *parquet.SUFFIXES, *READ_ONLY_SUFFIXES)
_NO_CLAIM = Guarantee(
    "none", "whoever reads the table", reveals=("No guarantee came with this table.",)
)


@dataclass(frozen=True)
class Hints:
    """What the user says about the columns. The label stands in for a sensitive one."""

    quasi: tuple[str, ...] = ()
    sensitive: tuple[str, ...] = ()
    label: Any = None
    group: Any = None


@dataclass(frozen=True, eq=False)
class PublishedTable:
    name: str
    table: Table
    statement: Statement | None
    key: TableKey | None

    @property
    def guarantee(self) -> Guarantee:
        return self.statement.guarantee if self.statement else _NO_CLAIM


def is_table(source: Any) -> bool:
    if isinstance(source, str | os.PathLike):
        return str(source).lower().endswith(_SUFFIXES) or path_beside(Path(source)).is_file()
    return isinstance(source, Published | pd.DataFrame)


def open_table(source: Any, key: PathLike | None, dialect: Dialect | None = None) -> PublishedTable:
    """`dialect` is for a table that another tool wrote."""
    if isinstance(source, Published):
        return PublishedTable(
            "a table", reader_of(source.table).table, source.statement, source.key
        )
    if isinstance(source, pd.DataFrame):
        name, table, statement = "a table", reader_of(source).table, None
    else:
        name, statement = Path(source).name, Statement.beside(Path(source))
        table = reader_of(read_table(source, None if statement else dialect)).table
    secret = key and open_table_key(key, statement.table_id if statement else None)
    return PublishedTable(name, table, statement, secret or None)


def roles_of(
    subject: PublishedTable, published: DomainReader, original: DomainReader, hints: Hints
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
    quasi = columns(table, hints.quasi or roles.quasi)
    label = [hints.label] if hints.label is not None and table.find(str(hints.label)) else []
    sensitive = columns(table, hints.sensitive or [*filter(table.find, roles.sensitive)] or label)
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
    quasi, perturbed, unchanged = [], [], []
    shared = {name: own for name in published.table.columns if (own := original.table.find(name))}
    if not shared:
        raise VeilError(f"{published.table.name} and {original.table.name} share no column.")
    for name, own in shared.items():
        ours, theirs = published.read(name, "category"), original.read(own, "category")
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
