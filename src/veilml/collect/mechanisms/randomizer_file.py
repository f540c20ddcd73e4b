"""The small TOML file that respondents and collector share. It holds no secret."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

import tomli_w
from pydantic import ConfigDict, TypeAdapter, ValidationError, with_config

from veilml.collect.mechanisms.mechanism import Mechanism, NumberMechanism, ResponseMechanism
from veilml.core.container import check_not_key, first_problem
from veilml.core.errors import VeilError
from veilml.core.files import PathLike, atomic_write
from veilml.tables.io.toml import read_toml
from veilml.tables.parsing.text import fold_name, quote

VERSION = 1
# The name of a randomizer that serves any column.
ANY_COLUMN = ""
_GUIDE = """\
# A veilml randomizer: what respondents do to each column. Its kind is one of:
#   "add" or "multiply", with noise as SciPy spells it (uniform takes a start and a width)
#   "laplace", with epsilon and bounds
#   "response", with epsilon and categories

"""
_STRICT_KEYS = ConfigDict(extra="forbid", coerce_numbers_to_str=True)
_KEYS = {"laplace": ("epsilon", "bounds"), "response": ("epsilon", "categories")}


@with_config(_STRICT_KEYS)
@dataclass(frozen=True, kw_only=True)
class Block:
    name: str = ANY_COLUMN
    kind: Literal["add", "multiply", "laplace", "response"]
    noise: str | None = None
    epsilon: float | None = None
    bounds: tuple[float, float] | None = None
    categories: tuple[str, ...] | None = None

    @classmethod
    def of(cls, name: str, mechanism: Mechanism) -> Self:
        if isinstance(mechanism, ResponseMechanism):
            return cls(
                name=name,
                kind="response",
                epsilon=mechanism.epsilon,
                categories=mechanism.categories,
            )
        if mechanism.kind == "function" or not mechanism.noise.text:
            raise VeilError(
                "A file holds no code, so it cannot hold a function, or noise that is not one of "
                "SciPy's named distributions. Share the code that makes this randomizer."
            )
        noise = None if mechanism.epsilon else mechanism.noise.text
        return cls(
            name=name,
            kind=mechanism.kind,
            noise=noise,
            epsilon=mechanism.epsilon,
            bounds=mechanism.bounds,
        )

    def mechanism(self) -> Mechanism:
        # An epsilon beside other noise would look like a promise.
        allowed = ("name", "kind", *_KEYS.get(self.kind, ("noise", "bounds")))
        if extra := [key for key in self.content() if key not in allowed]:
            raise VeilError(f'{extra[0]} does not go with the kind "{self.kind}".')
        if self.kind == "response":
            return ResponseMechanism.of(self.epsilon, self.categories)
        if self.kind == "laplace":
            return NumberMechanism.laplace(self.epsilon, self.bounds)
        return NumberMechanism.of(self.kind, self.noise or "", self.bounds)

    def content(self) -> dict[str, object]:
        return {key: value for key, value in vars(self).items() if value not in (None, ANY_COLUMN)}


@with_config(_STRICT_KEYS)
@dataclass(frozen=True)
class _File:
    columns: tuple[Block, ...]


def mechanisms_of(blocks: Sequence[Block], source: object) -> dict[str, Mechanism]:
    names = [block.name for block in blocks]
    if len(set(map(fold_name, names))) != len(names) or (
        len(names) != 1 and not all(names or [""])
    ):
        raise VeilError(f"{source} must list one or more columns, each with a name of its own.")
    found = {}
    for block in blocks:
        try:
            found[block.name] = block.mechanism()
        except VeilError as error:
            raise VeilError(f"{source}, column {quote(block.name)}: {error}") from None
    return found


def read_randomizers(path: PathLike) -> dict[str, Mechanism]:
    try:
        file = TypeAdapter(_File).validate_python(read_toml(path, "randomizer", VERSION))
    except ValidationError as error:
        raise VeilError(f"{path} is not a randomizer file ({first_problem(error)}).") from None
    return mechanisms_of(file.columns, path)


def write_randomizers(columns: Mapping[str, Mechanism], path: PathLike) -> None:
    blocks = (
        "\n[[columns]]\n" + tomli_w.dumps(Block.of(*pair).content()) for pair in columns.items()
    )
    text = _GUIDE + tomli_w.dumps({"version": VERSION}) + "".join(blocks)
    check_not_key(Path(path))
    with atomic_write(Path(path)) as stream:
        stream.write(text.encode())
