"""anonymize: the Python entry to publishing."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from veilml.core.errors import VeilError
from veilml.publish.config import Request
from veilml.publish.perturbation.perturber import Perturber
from veilml.publish.result import Published
from veilml.publish.steps import publish
from veilml.tables.source import as_names, reader_of, with_index_columns


def anonymize(
    frame: pd.DataFrame,
    quasi: Any = None,
    k: int = 5,
    method: str = "optimal",
    hierarchies: Mapping[Any, Any] | None = None,
    max_suppression: float = 0.0,
    sensitive: Any = None,
    l: float | None = None,  # noqa: E741
    t: float | None = None,
    *,
    l_kind: str = "distinct",
    t_distance: str | None = None,
    loss: str = "discernibility",
    perturb: Any = None,
    perturbation: str | Perturber = "geometric",
    drop: Any = None,
    keep: Any = None,
    label: Any = None,
    categories: Any = None,
    missing: Any = None,
    date_format: str | None = None,
    group: Any = None,
) -> Published:
    """Generalise the quasi-identifiers, perturb numbers, drop identifiers, and shuffle the rows.

    The result has `table`, `guarantee`, `report`, `recoding`, `key` and `save(path)`. k-anonymity
    is a condition on the table's form, and no proof of privacy: read the guarantee.

    Parameters
    ----------
    frame : the table. Its index is never published, but `group` may name it.
    quasi : the columns that a reader may know of a person
    k : each row shares its quasi-identifiers with at least k − 1 others
    method : "optimal" or "datafly" give each column one level of its hierarchy. "mondrian" gives
        each class its own ranges and sets, and loses much less.
    hierarchies : by column, the path of a file in ARX's format, or its lines. Others are built.
    max_suppression : the share of the rows that may be left out, such as 0.05
    sensitive : the column or columns that l and t protect
    l, l_kind : the "distinct" values that each class must have, or exp of their "entropy"
    t, t_distance : how far a class's values may be from the table's. The distance is "equal" or
        "ordered"; by default ordered for numbers and dates.
    loss : what "optimal" minimises: "discernibility", or the labels' "width"
    perturb, perturbation : number columns, and a method's name or a `Perturber` for them
    drop : direct identifiers. Columns with names such as email or patient_id are dropped anyway.
    keep : columns to publish unchanged, though they look like identifiers
    label : a class column. The report then compares classifiers before and after.
    categories : columns whose numbers are codes
    missing : words that mean no value
    date_format : a pattern such as "%d/%m/%Y", for dates that are ambiguous
    group : the column that says whose row it is, where a person has several. k then counts
        distinct people, as do the groups of condensation. The column is not published.
    """
    asked = (
        quasi,
        k,
        method,
        hierarchies or {},
        max_suppression,
        sensitive,
        l,
        t,
        l_kind,
        t_distance,
    )
    request = Request(*asked, loss, perturb, drop, keep, label, group)
    if perturbation != "geometric" and not as_names(perturb):
        raise VeilError("perturbation needs the columns to perturb.")
    perturber = perturbation if isinstance(perturbation, Perturber) else Perturber(perturbation)
    frame = with_index_columns(frame, group)
    return publish(frame, reader_of(frame, missing, categories, date_format), request, perturber)
