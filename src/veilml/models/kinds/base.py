"""What every kind of decision function offers."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any, ClassVar

from veilml.core.arrays import Floats, Matrix

if TYPE_CHECKING:
    from veilml.models.onnx.graph import Graph


class Kind(ABC):
    """A kind is a frozen dataclass with `biases`, `n_features`, `n_scores` and a `type` tag."""

    # Whether a score that equals the bias means that the row is too far from the training rows.
    FADES_WITH_DISTANCE: ClassVar[bool] = False

    @abstractmethod
    def scores(self, features: Matrix) -> Floats:
        """Of shape (n_rows, n_scores)."""

    @abstractmethod
    def to_onnx(self, graph: "Graph", X: str) -> str:
        """Add the nodes that compute `scores` from the value `X`, and return the result's name."""

    @abstractmethod
    def stored_rows(self) -> Floats:
        """The points that it holds, which the audit compares with the training rows.

        Of shape (n_points, n_features), with NaN for a feature that a point lacks.
        """

    @abstractmethod
    def describe(self) -> dict[str, Any]:
        """The facts that `inspect` shows. They start with `method`, the kind's name in prose."""

    def linear_form(self, cut: float) -> tuple[Floats, Floats] | None:
        """Weights and biases whose linear scores are `scores` − `cut`, or None if there are none.

        The two may differ by a positive factor for each row, which changes no prediction.
        """
        return None
