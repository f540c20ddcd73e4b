"""The owner's table, as the features that the audited file was made from."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse

from veilml.audit.findings import Rate
from veilml.audit.scoring.alignment import job_order
from veilml.audit.scoring.scores import luck
from veilml.audit.scoring.truth import Labelled, Truth
from veilml.audit.targets.model import Subject
from veilml.core import container
from veilml.core.arrays import dense
from veilml.core.errors import VeilError, check_limit
from veilml.core.files import PathLike
from veilml.models.interface import Interface
from veilml.outsource.key import KEYS, AnyKey
from veilml.tables.schema.encode import encode_labels, labelled_rows
from veilml.tables.schema.file import read_schema
from veilml.tables.table import Table
from veilml.tables.training import Roles

MAX_VALUES, MAX_FEATURES, LEAST_ROWS = 50_000_000, 5000, 10
_LABEL = "(label)"


@dataclass(frozen=True, eq=False)
class Data:
    """Rows in any form that the model takes, and a table that has their labels in `label`."""

    rows: Any
    labels: Table
    label: str

    @classmethod
    def of_arrays(cls, X: Any, y: Any, name: str) -> "Data":
        X = X if hasattr(X, "shape") else np.asarray(X)
        if len(X.shape) != 2 or y is None or np.size(y) != X.shape[0]:
            raise VeilError(f"{name} must be a table of rows, with one label for each.")
        return cls(X, Table.from_frame(pd.DataFrame({_LABEL: np.ravel(y)}), name), _LABEL)

    @classmethod
    def of_table(cls, table: Table, roles: Roles) -> "Data":
        label = roles.label_in(table)
        table = labelled_rows(table, label, roles.missing)
        return cls(table.without(label), table, label)

    def as_table(self) -> Table:
        """The rows with their label column."""
        rows = self.rows if isinstance(self.rows, Table) else Table.from_frame(_frame(self.rows))
        return replace(rows, columns=rows.columns | {self.label: self.labels.columns[self.label]})


def _frame(rows: Any, names: list[str] | None = None) -> pd.DataFrame:
    return pd.DataFrame(dense(rows) if scipy.sparse.issparse(rows) else rows, columns=names)


def open_key(subject: Subject, path: PathLike | None) -> AnyKey | None:
    if path is None:
        return None
    key = container.read(KEYS, path)
    if subject.job is None:
        raise VeilError("A key serves only to score the audit of a masked job. Leave it out.")
    if key.job_id != subject.job.id:
        raise VeilError("This is the wrong key: it belongs to another job.")
    return key


def known_interface(
    subject: Subject, key: AnyKey | None, schema: PathLike | None
) -> Interface | None:
    """None for a job whose schema must be learned again."""
    if schema and (key or subject.interface):
        raise VeilError("The model or key has its own columns, so the schema is not needed.")
    if schema:
        return Interface.of_schema(read_schema(schema))
    return key.interface if key else subject.interface


def read_truth(
    subject: Subject,
    interface: Interface | None,
    data: Data,
    holdout: Data | None,
    key: AnyKey | None,
    roles: Roles,
) -> Truth:
    if interface is None:  # As `veilml mask` learned it.
        interface = Interface.of_schema(replace(roles, label=data.label).learn(data.as_table()))
    table = _encode(subject, interface, data)
    control = _encode(subject, interface, holdout) if holdout else None
    if len(table) < LEAST_ROWS:
        raise VeilError(f"The audit needs a table of {LEAST_ROWS} rows or more.")
    if control:  # LIBSVM files end at the last index that they use.
        width = max(table.rows.shape[1], control.rows.shape[1])
        table, control = (
            replace(side, rows=np.pad(side.rows, ((0, 0), (0, width - side.rows.shape[1]))))
            for side in (table, control)
        )
        _check_apart(table, control)
    titles = replace(interface, n_features=table.rows.shape[1]).feature_titles
    truth = Truth(table, control, titles, interface.schema)
    return replace(truth, order=job_order(subject.job, truth, key)) if subject.job else truth


def _encode(subject: Subject, interface: Interface, data: Data) -> Labelled:
    rows = subject.prepare(data.rows)
    schema = interface.schema
    if (
        subject.job
        and schema
        and not isinstance(rows, Table | pd.DataFrame)
        and rows.shape[1] == len(schema.names)
    ):
        rows = _frame(rows, schema.names)
    features = interface.features(rows)
    check_limit("features in an audit", features.shape[1], MAX_FEATURES, "Select columns first.")
    check_limit(
        "feature values in an audit", int(np.prod(features.shape)), MAX_VALUES, "Audit a sample."
    )
    return Labelled(dense(features), encode_labels(data.labels, data.label, interface.class_names))


def _check_apart(table: Labelled, holdout: Labelled) -> None:
    """A control made of the table's rows would explain every leak away. Some rows recur anyway."""
    both = np.vstack([np.column_stack([side.rows, side.labels]) for side in (table, holdout)])
    kinds = np.unique(both, axis=0, return_inverse=True)[1]
    own, others = np.split(kinds, [len(table)])
    shared = Rate.of(np.isin(others, own).sum(), len(others))
    if luck(shared, Rate.of(np.sum(np.bincount(own)[own] > 1), len(own))) < 1e-4:
        raise VeilError(
            f"{shared.hits:,} of the holdout's {len(others):,} rows are also in the table. A "
            "holdout must be rows that the file was not made from. Take those out, or give none."
        )
