"""What is said of a published table, in the file beside it."""

from dataclasses import dataclass
from typing import Any, Literal

from veilml.core.guarantee import Guarantee
from veilml.publish.config import Roles
from veilml.publish.perturbation.key import Method
from veilml.tables.io.sidecar import Sidecar


@dataclass(frozen=True)
class Statement(Sidecar):
    table_id: str
    guarantee: Guarantee
    roles: Roles
    k: int | None = None
    perturbation: Method | None = None
    missing: tuple[str, ...] = ()
    sha256: str = ""
    kind: Literal["table"] = "table"
    version: Literal[1] = 1
    # The original's column of people, if k counts them. It is also among the dropped columns, so
    # a reader that does not know this field still reads a true statement about rows.
    group: str | None = None

    def describe(self) -> dict[str, Any]:
        facts = {"table_id": self.table_id, "k": self.k, "perturbation": self.perturbation}
        facts["group"] = self.group
        return facts | {role: list(names) or None for role, names in vars(self.roles).items()}
