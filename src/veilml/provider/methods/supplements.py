"""Rows added to a job: groups under masks of their own, each with a copy of the landmarks."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any, ClassVar, TypeVar

import numpy as np

from veilml.core.arrays import Floats, Ints
from veilml.core.errors import VeilError, check_rules
from veilml.core.guarantee import Guarantee
from veilml.provider.limits import Shape

J = TypeVar("J")


@dataclass(frozen=True, eq=False, repr=False)
class Supplement:
    KIND: ClassVar[str] = "supplement"

    guarantee: Guarantee
    job_id: str
    rows: Floats
    # By group, landmark and column. Each group has the next `group_rows` rows. A boosted job has
    # no landmarks, and its added rows are one group under the job's own mask.
    landmarks: Floats
    group_rows: int
    labels: Ints
    folds: Ints
    # By this the owner knows the supplement for its own, when the provider sends it back.
    tag: str = ""

    def __post_init__(self) -> None:
        (n_rows, width), (groups, _, landmark_width) = self.rows.shape, self.landmarks.shape
        rules = {
            "rows and landmarks must have one width": 0 < width == landmark_width,
            "each row needs a class and a fold": self.labels.shape == self.folds.shape == (n_rows,),
            "the groups must cover the rows": (
                0 <= (groups - 1) * self.group_rows < n_rows <= groups * self.group_rows
            ),
        }
        check_rules(self.KIND, rules)

    def describe(self) -> dict[str, Any]:
        return {"job_id": self.job_id, "rows": len(self.rows), "groups": len(self.landmarks)}

    def check_fits(self, job: Shape) -> None:
        if self.job_id != job.job_id:
            raise VeilError("These rows were masked for another job. Use this job's key.")
        rules = {
            "landmarks must be the job's": self.landmarks.shape[1:] == (job.landmarks, job.width),
            "classes must be the job's": 0 <= self.labels.min() <= self.labels.max() < job.classes,
            "folds must be the job's": 0 <= self.folds.min() <= self.folds.max() < job.folds,
        }
        check_rules(self.KIND, rules)


def with_added_rows(
    job: J, supplements: Iterable[Supplement], rows_of: Callable[[Supplement], Floats]
) -> J:
    """For a job with rows, labels, folds and row weights. Added rows get the weight 1.

    `rows_of` puts added rows under the job's mask.
    """
    masked: Any = job
    rows, labels, folds = [masked.rows], [masked.labels], [masked.folds]
    for added in supplements:
        added.check_fits(masked.cost())
        rows.append(rows_of(added))
        labels.append(added.labels)
        folds.append(added.folds)
    if len(rows) == 1:
        return job
    weights = masked.row_weights
    if weights is not None:
        weights = np.append(weights, np.ones(sum(map(len, labels[1:]))))
    extended: J = replace(
        masked,
        rows=np.vstack(rows),
        labels=np.hstack(labels),
        folds=np.hstack(folds),
        row_weights=weights,
    )
    return extended
