"""The owner's key to one job."""

from dataclasses import dataclass
from typing import Any, ClassVar, NoReturn

from veilml.core.arrays import Floats, Ints
from veilml.core.guarantee import Guarantee
from veilml.models.interface import Interface
from veilml.svm.kernels import Kernel

KEY_GUARANTEE = Guarantee(
    kind="none",
    adversary="anyone who reads this key",
    reveals=(
        "With its job: every row that was sent.",
        "Alone: the column and class names, every row's class, and the rows' mean and covariance.",
    ),
)


class Secret:
    """Stays out of logs and pickles. Its only way out is a key file."""

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: secret>"

    def __reduce_ex__(self, protocol: Any) -> NoReturn:
        raise TypeError("A key cannot be pickled or copied. Write it to a key file instead.")


@dataclass(frozen=True, eq=False, repr=False)
class Key(Secret):
    """All that the owner needs to add rows to the job, and to turn its result into a model."""

    KIND: ClassVar[str] = "key"

    job_id: str
    mask: Floats
    centre: Floats
    landmarks: Floats
    # Row i of the job is row order[i] of the table, and has the class labels[i].
    order: Ints
    labels: Ints
    kernel: Kernel
    interface: Interface
    scoring: str
    threshold: float | None
    job_guarantee: Guarantee
    guarantee: Guarantee = KEY_GUARANTEE
    # Added rows get the same noise, and a place in the same folds.
    noise: float = 0.0
    n_folds: int = 2
    # The SHA-256 of the job's file, by which a copy from the provider is known to be true.
    job_digest: str | None = None

    def describe(self) -> dict[str, Any]:
        return {"job_id": self.job_id, "rows": len(self.order)}
