"""The chosen recoding as plain data, to save and to apply to new rows."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from veilml.core import container
from veilml.core.errors import VeilError, warn
from veilml.core.files import PathLike
from veilml.core.guarantee import Guarantee
from veilml.core.randomness import Entropy
from veilml.publish import frames, guarantees
from veilml.publish.anonymity.mondrian import Tree
from veilml.publish.config import Roles
from veilml.publish.hierarchies.labels import ANY, Labelling, Labels
from veilml.publish.hierarchies.levels import Level
from veilml.publish.perturbation.key import TableKey, open_table_key
from veilml.tables.parsing.domain import Domain
from veilml.tables.parsing.text import quote_some
from veilml.tables.source import as_names, cells_of, reader_of


@dataclass(frozen=True, eq=False, repr=False)
class Recoding:
    """How one table was recoded. `anonymize` gives one as `result.recoding`."""

    KIND: ClassVar[str] = "recoding"

    table_id: str
    method: str
    roles: Roles
    # The original's columns, in order.
    columns: tuple[str, ...]
    # By quasi-identifier. There is a rule for each, or else the tree.
    labels: tuple[Labels, ...]
    rules: tuple[Level, ...]
    tree: Tree | None
    missing: tuple[str, ...]
    categories: tuple[str, ...]
    date_format: str | None
    guarantee: Guarantee = guarantees.RECODING

    def __post_init__(self) -> None:
        sizes = [len(each.texts) for each in self.labels]
        count = self.tree.cells.shape[1] if self.tree else len(self.rules)
        if not len(self.roles.quasi) == len(sizes) == count or (
            self.tree and not ((self.tree.cells >= 0) & (self.tree.cells < sizes)).all()
        ):
            raise VeilError("each quasi-identifier needs its labels and its rule")

    def __repr__(self) -> str:
        return f"<Recoding of {', '.join(self.roles.quasi + self.roles.perturbed)}>"

    def describe(self) -> dict[str, Any]:
        named = {"quasi": list(self.roles.quasi), "perturbed": list(self.roles.perturbed)}
        facts = {"table_id": self.table_id, "method": self.method}
        return facts | {role: names or None for role, names in named.items()}

    def save(self, path: PathLike) -> None:
        container.write(self, path)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        return container.read(cls, path)

    def apply(
        self,
        frame: Any,
        key: TableKey | PathLike | None = None,
        *,
        clear: bool = False,
        missing: Any = None,
        date_format: str | None = None,
    ) -> pd.DataFrame:
        """New rows under the same labels, in their own order. No k is claimed for them.

        Parameters
        ----------
        frame : a DataFrame with the quasi-identifiers and the perturbed columns. Of its other
            columns, only those that the published table has are returned.
        key : `result.key` or its file. Perturbed columns need it.
        clear : generalise nothing and add no noise, to test a model on. Perturbed columns are
            still moved as the published ones were.
        missing, date_format : more words for no value, and another pattern for dates
        """
        table, roles = reader_of(frame).table, self.roles
        coded = filter(None, map(table.find, self.categories))
        words, pattern = self.missing + as_names(missing), date_format or self.date_format
        reader = reader_of(table, words, coded, pattern)
        secret = None if key is None else open_table_key(key, self.table_id)
        known = set(map(table.find, self.columns))
        if others := [name for name in table.columns if name not in known]:
            warn(f"The published table did not have {quote_some(others)}, so they are left out.")
        passed = [name for name in roles.unchanged + roles.quasi * clear if table.find(name)]
        cells = cells_of(frame, reader, [table.require(name) for name in passed])
        parts = [dict(zip(passed, cells.values(), strict=True))]
        if not clear:
            domains = [reader.read(table.require(each.name), each.kind) for each in self.labels]
            labelled = zip(roles.quasi, self._label(domains), strict=True)
            parts.append({name: own.column() for name, own in labelled})
        if roles.perturbed:
            if not (secret and secret.perturbation):
                raise VeilError(f"To perturb {quote_some(roles.perturbed)}, pass the key (--key).")
            if len(secret.perturbation.mean) != len(roles.perturbed):
                raise VeilError("The key or the recoding is damaged: their columns differ.")
            rows = frames.numbers_of(reader, [table.require(name) for name in roles.perturbed])
            entropy = None if clear else Entropy()
            parts.append(frames.perturbed(rows, roles.perturbed, secret.perturbation, entropy))
        recoded = frames.take_rows(frames.assemble(self.columns, *parts), np.arange(len(table)))
        return frames.with_own_names(recoded, frame)

    def _label(self, domains: list[Domain]) -> list[Labelling]:
        """A value that its row's label would not cover becomes *, so that no label is false."""
        labelled, hidden = [], {}
        classes = self.tree.classes(domains, self.labels) if self.tree else np.empty(0, np.int64)
        for at, (domain, labels) in enumerate(zip(domains, self.labels, strict=True)):
            if self.tree:
                picks = self.tree.cells[classes, at]
                own = Labelling.of(
                    [*labels.texts, ANY], np.where(labels.cover(picks, domain), picks, -1)
                )
                expected = np.equal(labels.texts, ANY)[picks].sum()
            else:
                own = self.rules[at].label(domain.spelled_as(labels.leaves)).at(domain.codes)
                expected = len(own.picks) * (ANY in labels.texts)
            labelled.append(own)
            hidden[labels.name] = max(0, int(np.equal(own.texts, ANY)[own.picks].sum() - expected))
        if count := sum(hidden.values()):
            names = quote_some([name for name, own in hidden.items() if own])
            warn(f"{count:,} cell(s) in {names} fit no label of the recoding, and became *.")
        return labelled
