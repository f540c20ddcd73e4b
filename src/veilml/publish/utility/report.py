"""What publishing cost. These figures are exact, so they are for the steward."""

from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from veilml.publish.anonymity.generalize import Generalised
from veilml.publish.anonymity.verification import Diversity
from veilml.publish.utility.classifiers import Score


@dataclass(frozen=True)
class Report:
    """Without quasi-identifiers, all rows are one class.

    With a group, a class's size is its number of distinct people, except in `discernibility`.
    """

    rows: int
    suppressed: int
    n_classes: int
    smallest_class: int
    mean_class: float
    largest_class: int
    # How many classes have each size.
    class_sizes: dict[int, int] = field(repr=False)
    # Σ size² over the classes, and the original's number of rows for each suppressed one.
    discernibility: int
    # A label's share of its column's range or other categories: the mean over all cells of the
    # quasi-identifiers, with 1 for those of a suppressed row; and the same by column.
    width_loss: float
    column_losses: dict[str, float]
    # For the full-domain methods. 0 is the values themselves.
    levels: dict[str, int]
    sensitive: dict[str, Diversity]
    classifiers: list[Score]
    # With a group: the distinct people in the published table.
    people: int | None = None

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


def make_report(
    done: Generalised,
    classes: pd.DataFrame,
    sensitive: dict[str, Diversity],
    scores: list[Score],
    n_people: int | None,
) -> Report:
    sizes = classes.people
    suppressed, names = int(np.sum(~done.kept)), [each.name for each in done.labels]
    losses = [
        float(np.where(done.kept, labels.widths[own.picks], 1).mean())
        for labels, own in zip(done.labels, done.by_row, strict=True)
    ]
    return Report(
        rows=int(classes.rows.sum()),
        suppressed=suppressed,
        n_classes=len(sizes),
        smallest_class=int(sizes.min()),
        mean_class=float(sizes.mean()),
        largest_class=int(sizes.max()),
        class_sizes=sizes.value_counts().sort_index().to_dict(),
        discernibility=int(classes.rows @ classes.rows) + suppressed * len(done.kept),
        width_loss=sum(losses) / max(1, len(losses)),
        column_losses=dict(zip(names, losses, strict=True)),
        levels=dict(zip(names, done.levels, strict=False)),
        sensitive=sensitive,
        classifiers=scores,
        people=n_people,
    )
