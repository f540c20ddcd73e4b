"""What the owner keeps while a job on shares runs. It is never written to a file."""

from dataclasses import dataclass
from typing import Any, ClassVar, Literal

from veilml.core.arrays import Floats, Ints
from veilml.core.guarantee import Guarantee
from veilml.core.secret import Secret
from veilml.crypto.party_key import PartyKey
from veilml.models.interface import Interface
from veilml.provider.methods.shares.terms import TrainingTerms

_GUARANTEE = Guarantee(
    kind="none",
    adversary="anyone who reads this key",
    reveals=(
        "The rows that were held back. With the jobs, every row; with their results, the model.",
    ),
)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class SharesKey(Secret):
    KIND: ClassVar[str] = "key"

    job_id: str
    terms: TrainingTerms
    receiver: PartyKey
    interface: Interface
    # The servers get (features − center) · scale.
    center: Floats
    scale: Floats
    # The rows that the servers never get, by which the model is checked and calibrated.
    held_back: Floats
    held_back_labels: Ints
    class_costs: Floats
    threshold: float | None
    model_guarantee: Guarantee
    guarantee: Guarantee = _GUARANTEE
    type: Literal["shares"] = "shares"

    def describe(self) -> dict[str, Any]:
        return {"job_id": self.job_id, "rows": self.terms.plan.n_rows}
