"""The small file that names a model which the servers keep in shares."""

import re
from dataclasses import dataclass
from typing import Any, ClassVar

from veilml.core.errors import check_rules
from veilml.core.guarantee import Guarantee
from veilml.core.notebook import summary_html


@dataclass(frozen=True, eq=False, repr=False)
class SharedModel:
    """The name of a model that nobody holds, from `Querier.train`. It has no weights.

    Pass it, or its file, to `Querier.query` or `Querier.delete_model`.

    Attributes
    ----------
    model_id : str
        What the servers and the holders know the model by.
    holders, classes : tuple of str
        Whose rows it was trained on, and what it predicts.
    n_rows : int
        The rows of the joint table.
    score : float
        The accuracy on held-out rows, without class weights. With more than two classes, it is the
        mean over the classes, each against the rest.
    class_weights : tuple of float
        One for each class, or none.
    guarantee : Guarantee
        Who learned what, and what queries tell.
    """

    KIND: ClassVar[str] = "shared model"

    guarantee: Guarantee
    model_id: str
    # `Layout.context` at the time of training.
    context: str
    holders: tuple[str, ...]
    classes: tuple[str, ...]
    n_rows: int
    score: float
    class_weights: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        has_id = bool(re.fullmatch("[0-9a-f]{32}", self.model_id))
        check_rules(self.KIND, {"the id must be 32 hexadecimal digits": has_id})

    def describe(self) -> dict[str, Any]:
        """The facts that `veilml inspect` shows."""
        facts = {
            "method": "SVM kept in shares",
            "model_id": self.model_id,
            "holders": list(self.holders),
            "classes": list(self.classes),
            "rows": self.n_rows,
            "scoring": scoring_of(len(self.classes)),
            "score": self.score,
        }
        return facts | ({"class_weights": list(self.class_weights)} if self.class_weights else {})

    def __repr__(self) -> str:
        return f"<SharedModel {self.model_id} of {len(self.holders)} holders>"

    def _repr_html_(self) -> str:
        return summary_html("Shared model", self.describe(), self.guarantee)


def scoring_of(n_classes: int) -> str:
    return "accuracy" if n_classes == 2 else "accuracy of each class against the rest"
