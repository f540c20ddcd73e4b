"""The small public file that goes with a published table, as CSV has no place for a guarantee."""

import hashlib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import TypeAdapter, ValidationError

from veilml.core.container import first_problem
from veilml.core.errors import VeilError
from veilml.core.files import atomic_write, check_readable
from veilml.core.guarantee import Guarantee
from veilml.masks.table_key import Method
from veilml.publish.request import Roles


@dataclass(frozen=True)
class Statement:
    """It holds column names and settings, and nothing from a row."""

    table_id: str
    guarantee: Guarantee
    roles: Roles
    k: int | None = None
    perturbation: Method | None = None
    missing: tuple[str, ...] = ()
    sha256: str = ""
    kind: Literal["table"] = "table"
    version: Literal[1] = 1

    def describe(self) -> dict[str, Any]:
        facts = {"table_id": self.table_id, "k": self.k, "perturbation": self.perturbation}
        return facts | {role: list(names) or None for role, names in vars(self.roles).items()}

    def write_beside(self, table: Path) -> None:
        text = TypeAdapter(Statement).dump_json(replace(self, sha256=digest(table)), indent=2)
        with atomic_write(path_beside(table)) as stream:
            stream.write(text + b"\n")

    def check_is_of(self, table: Path) -> None:
        check_readable(table)
        if digest(table) != self.sha256:
            raise VeilError(
                f"{table} has changed since it was published, so {path_beside(table).name} does "
                "not speak for it. Publish it again, or audit it."
            )

    @classmethod
    def beside(cls, table: Path) -> Self | None:
        if not (path := path_beside(table)).is_file():
            return None
        try:
            return TypeAdapter(cls).validate_json(path.read_bytes())
        except ValidationError as error:
            raise VeilError(
                f"{path} is damaged, or needs a newer veilml ({first_problem(error)})."
            ) from None


def path_beside(table: Path) -> Path:
    return Path(f"{table}.guarantee.json")


def digest(table: Path) -> str:
    with table.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
