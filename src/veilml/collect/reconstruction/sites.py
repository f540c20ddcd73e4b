"""Each site's table of reports, and the noise on which all sites must agree."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from veilml.collect.mechanisms.mechanism import Mechanism
from veilml.collect.mechanisms.randomizer_file import mechanisms_of
from veilml.collect.mechanisms.respond import Statement
from veilml.collect.randomize import RandomizedTable
from veilml.collect.table_randomizer import mechanisms_by_name, with_names
from veilml.core.errors import VeilError
from veilml.core.files import real_path
from veilml.tables.frames import as_table
from veilml.tables.io.dialect import Dialect
from veilml.tables.io.sidecar import path_beside
from veilml.tables.parsing.text import quote
from veilml.tables.table import Table


@dataclass(frozen=True, eq=False)
class Site:
    # For messages.
    name: str
    # A path or a frame.
    source: Any
    # How the reports were made, if they came with that.
    statement: Statement | None
    # Two sites that have one of these in common have the same rows.
    marks: frozenset[object]

    def read(self, dialect: Dialect, expect: Sequence[str]) -> Table:
        if isinstance(self.source, Path):
            return as_table(self.source, dialect, expect)
        return replace(as_table(self.source, dialect, expect), name=self.name)

    def stated(self) -> dict[str, Mechanism]:
        """Rows may have been added to a table since, so its checksum is not held against it."""
        if self.statement is None:
            return {}
        origin = path_beside(self.source) if isinstance(self.source, Path) else self.name
        return mechanisms_of(self.statement.columns, origin)


def open_sites(tables: Sequence[Any]) -> list[Site]:
    if not tables:
        raise VeilError("There is no table of reports. Pass one or more.")
    sites = [_site(table, f"Table {number}") for number, table in enumerate(tables, 1)]
    marks = [mark for site in sites for mark in site.marks]
    if len(set(marks)) < len(marks):
        raise VeilError("A table is given twice, and its rows would count twice.")
    return sites


def _site(table: Any, name: str) -> Site:
    marks: set[object]
    if isinstance(table, str | os.PathLike):
        path = Path(table)
        statement = Statement.beside(path)
        marks = {real_path(path), statement.sha256} if statement else {real_path(path)}
        return Site(str(path), path, statement, frozenset(marks))
    if isinstance(table, RandomizedTable):
        marks = {id(table.table), *map(real_path, table.files.values())}
        return Site(name, table.table, table.statement, frozenset(marks))
    return Site(name, table, None, frozenset([id(table)]))


def agreed_mechanisms(sites: Sequence[Site], randomizer: Any) -> dict[str, Mechanism]:
    """Those of the randomizer, or else of the first site, if no site's statement differs."""
    stated = {site: site.stated() for site in sites if site.statement}
    if randomizer is not None:
        agreed = mechanisms_by_name(randomizer)
        source = str(randomizer) if isinstance(randomizer, str | os.PathLike) else "the randomizer"
    elif bare := [site for site in sites if site not in stated]:
        site = bare[0]
        site.read(Dialect(), ())  # If it is no table at all, that is the error to give.
        if isinstance(site.source, Path):
            reason = f"no {path_beside(site.source).name} says how it was randomized"
        else:
            reason = "a DataFrame does not say how it was randomized"
        raise VeilError(f"Pass `randomizer`, since {reason}.")
    else:
        agreed = stated[sites[0]]
        source = sites[0].name
    for site, used in stated.items():
        expected = with_names(agreed, list(used))
        differing = [name for name in (*expected, *used) if expected.get(name) != used.get(name)]
        if differing:
            raise VeilError(
                f"{site.name} and {source} differ in how {quote(differing[0])} is randomized. All "
                "sites must use one randomizer file."
            )
    return next(iter(stated.values()), agreed)
