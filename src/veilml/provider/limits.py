"""What an operator allows, and how much a job asks for."""

import math
from typing import Self

from pydantic import BaseModel, Field

from veilml.core import defaults
from veilml.core.errors import check_limit
from veilml.provider.messages import Job
from veilml.svm.reduced import matrix_bytes, row_bytes


class Shape(BaseModel):
    """Enough of a job to check it and its supplements without reading its rows."""

    job_id: str
    rows: int
    width: int
    landmarks: int
    first_landmarks: int
    classes: int
    folds: int
    Cs: int
    gammas: int

    @classmethod
    def of(cls, job: Job) -> Self:
        return cls(
            job_id=job.id,
            rows=len(job.rows),
            width=job.rows.shape[1],
            landmarks=len(job.landmarks),
            first_landmarks=job.first_landmarks,
            classes=len(job.class_costs),
            folds=job.task.n_folds,
            Cs=len(job.Cs),
            gammas=len(job.gammas),
        )

    def with_more(self, rows: int) -> Self:
        return self.model_copy(update={"rows": self.rows + rows})

    @property
    def fixed_mb(self) -> int:
        """The memory that the solver's own cap does not cover: the rows, and their scores."""
        each = row_bytes(self.width, self.classes, self.folds, self.Cs, self.gammas)
        return math.ceil((self.rows * each + 8 * self.landmarks * self.width) / 2**20)


class Limits(BaseModel):
    upload_mb: int = Field(defaults.MAX_UPLOAD_MB, description="The size of one upload.")
    grid_cells: int = Field(defaults.MAX_GRID_CELLS, description="Values of C times gammas.")
    landmarks: int = defaults.MAX_LANDMARKS
    queue: int = Field(defaults.MAX_QUEUE, description="One token's queued and running jobs.")
    memory_mb: int = Field(defaults.MEMORY_MB, description="What one job may need.")
    retention_hours: float = Field(
        defaults.RETENTION_HOURS, description="How long a job is kept after its end."
    )

    def check(self, shape: Shape) -> None:
        cells, matrices = shape.Cs * shape.gammas, matrix_bytes(shape.first_landmarks, shape.folds)
        check_limit("grid cells", cells, self.grid_cells, "Try fewer values of C or gamma.")
        self.check_landmarks(shape.landmarks)
        self.check_memory(shape.fixed_mb + math.ceil(matrices / 2**20))

    def check_landmarks(self, count: int) -> None:
        check_limit("landmarks", count, self.landmarks, "Train with fewer (--n-landmarks).")

    def check_memory(self, needed_mb: int) -> None:
        mend = "Use fewer rows, landmarks or folds, or ask the operator for a higher memory cap."
        check_limit("MB of memory", needed_mb, self.memory_mb, mend)
