"""What a model, message or table protects, from whom, and what it gives away."""

from dataclasses import dataclass, replace
from typing import Literal, Self

Kind = Literal["none", "obfuscation", "syntactic", "differential-privacy", "cryptographic"]
# Opens what a stored model reveals, when the guarantee's adversary is someone else.
TO_HOLDER = "To whoever holds the model: "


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

    def revealing(self, *more: str) -> Self:
        return replace(self, reveals=self.reveals + more)

    def __str__(self) -> str:
        lines = [f"Guarantee: {self.kind}", f"Against: {self.adversary}"]
        sections = {"Hides": self.hides, "Reveals": self.reveals, "Assumes": self.assumes}
        for title, items in sections.items():
            if items:
                lines += [f"{title}:", *(f"  - {item}" for item in items)]
        for part in self.parts:
            lines += ["Part:", *(f"  {line}" for line in str(part).splitlines())]
        return "\n".join(lines)
