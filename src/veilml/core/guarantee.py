"""What a model, message or table protects, from whom, and what it gives away."""

from dataclasses import dataclass, replace
from typing import Literal, Self

from veilml.core.errors import VeilError

Kind = Literal["none", "obfuscation", "syntactic", "differential-privacy", "cryptographic"]
# Opens what a stored model reveals, when the guarantee's adversary is someone else.
TO_HOLDER = "To whoever holds the model: "


@dataclass(frozen=True)
class Share:
    """What one use of the rows cost."""

    name: str
    epsilon: float
    delta: float = 0.0

    def __str__(self) -> str:
        return f"{self.name}: epsilon {self.epsilon:.4g}" + f", delta {self.delta:.4g}" * bool(
            self.delta
        )


@dataclass(frozen=True)
class Guarantee:
    """A claim about rows, not about people who have several rows."""

    kind: Kind
    adversary: str
    assumes: tuple[str, ...] = ()
    reveals: tuple[str, ...] = ()
    hides: tuple[str, ...] = ()
    # For a result of several methods, each one's own claim; `kind` is then the weakest of them.
    parts: tuple["Guarantee", ...] = ()
    # Under differential privacy: the bound, and the shares that add up to it.
    epsilon: float | None = None
    delta: float | None = None
    shares: tuple[Share, ...] = ()

    def __post_init__(self) -> None:
        if self.epsilon is not None and self.delta is None:
            raise VeilError("epsilon needs a delta")

    def revealing(self, *more: str) -> Self:
        return replace(self, reveals=self.reveals + more)

    def __str__(self) -> str:
        bound = "" if self.epsilon is None else f", epsilon {self.epsilon:g}, delta {self.delta:g}"
        lines = [f"Guarantee: {self.kind}{bound}", f"Against: {self.adversary}"]
        sections: dict[str, tuple[object, ...]] = {
            "Hides": self.hides,
            "Reveals": self.reveals,
            "Assumes": self.assumes,
            "Shares": self.shares,
        }
        for title, items in sections.items():
            if items:
                lines += [f"{title}:", *(f"  - {item}" for item in items)]
        for part in self.parts:
            lines += ["Part:", *(f"  {line}" for line in str(part).splitlines())]
        return "\n".join(lines)
