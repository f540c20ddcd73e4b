"""Rows added to a job: groups under masks of their own, each with a copy of the landmarks."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from veilml.core.arrays import Floats, Ints
from veilml.core.errors import VeilError, check_rules
from veilml.core.guarantee import Guarantee
from veilml.provider.limits import Shape
from veilml.provider.methods.boost import BoostJob
from veilml.provider.methods.kinds import AnyJob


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


def extend(job: AnyJob, supplements: Iterable[Supplement]) -> AnyJob:
    """The job with the added rows after its own, and under its own mask.

    A row's products with the landmarks are the same under every mask, and they determine the row.
    So the provider can do this, which is why the groups' fresh masks hide nothing more.
    """
    rows, labels, folds, inverse = [job.rows], [job.labels], [job.folds], None
    for added in supplements:
        added.check_fits(Shape.of(job))
        labels.append(added.labels)
        folds.append(added.folds)
        if isinstance(job, BoostJob):
            rows.append(added.rows)
            continue
        inverse = np.linalg.pinv(job.landmarks) if inverse is None else inverse
        for at, landmarks in enumerate(added.landmarks):
            group = added.rows[at * added.group_rows : (at + 1) * added.group_rows]
            rows.append(group @ landmarks.T @ inverse.T)
    if len(rows) == 1:
        return job
    return replace(job, rows=np.vstack(rows), labels=np.hstack(labels), folds=np.hstack(folds))
