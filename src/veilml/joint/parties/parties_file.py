"""The TOML file that all parties share."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, ValidationError

from veilml.core.container import first_problem
from veilml.core.errors import VeilError
from veilml.joint.knn.tokens import TableTokens
from veilml.joint.parties.agreement import BROKER, Agreement
from veilml.net.address import Provider
from veilml.tables.io.toml import read_toml
from veilml.tables.parsing.text import quote, quote_some
from veilml.tables.schema import Schema
from veilml.tables.schema.file import read_schema

VERSION = 1
_PublicKey = Annotated[str, StringConstraints(to_lower=True, pattern="^[0-9a-fA-F]{64}$")]


class _Querier(BaseModel):
    model_config = ConfigDict(extra="forbid")

    public_key: _PublicKey


class _Broker(_Querier):
    url: str


class _Holder(_Broker):
    columns: list[str] = []


class _File(BaseModel):
    model_config = ConfigDict(extra="forbid")

    schema_file: str = Field(alias="schema")
    split: Literal["rows", "columns"] = "rows"
    protocol: str = "bfv"
    k: int = 5
    bins: int = 16
    id: str | None = None
    colluders: int = 1
    ca: str | None = None
    servers: tuple[_PublicKey, _PublicKey, _PublicKey] | None = None
    broker: _Broker | None = None
    holders: dict[str, _Holder] = Field(min_length=1)
    queriers: dict[str, _Querier] = {}


@dataclass(frozen=True, eq=False)
class Parties:
    agreement: Agreement
    schema: Schema
    urls: dict[str, str]
    # The column of record IDs.
    id: str | None
    ca: Path | None
    # This file and those that it names, which no output may replace.
    files: tuple[Path, ...] = ()

    @classmethod
    def read(cls, path: Path) -> Self:
        """Its other files are found from its own folder."""
        content = read_toml(path, "file of parties", VERSION)
        try:
            file = _File.model_validate(content)
        except ValidationError as error:
            reason = first_problem(error).replace("String should match pattern", "Expected")
            raise VeilError(f"{path}: {reason}.") from None
        schema_path = path.parent / file.schema_file
        schema = read_schema(schema_path)
        servers = file.holders | ({BROKER: file.broker} if file.broker else {})
        try:
            urls = {name: Provider(entry.url).url for name, entry in servers.items()}
            agreement = _agreement(file, schema)
        except VeilError as error:
            raise VeilError(f"{path}: {error}") from None
        ca = path.parent / file.ca if file.ca else None
        files = (path, schema_path, ca) if ca else (path, schema_path)
        return cls(agreement, schema, urls, file.id, ca, files)

    def schema_of(self, holder: str) -> Schema:
        places = self.agreement.parts.get(holder, range(len(self.schema.columns)))
        return replace(self.schema, columns=tuple(self.schema.columns[index] for index in places))

    @cached_property
    def tokens(self) -> TableTokens:
        assert isinstance(self.agreement.tokens, TableTokens)
        return self.agreement.tokens


def _agreement(file: _File, schema: Schema) -> Agreement:
    for name in (*file.holders, *file.queriers):
        if name == BROKER or not (name.isprintable() and 0 < len(name) <= 64):
            raise VeilError(f"{quote(name)} cannot be a party's name.")
    if file.split == "rows" and any(entry.columns for entry in file.holders.values()):
        raise VeilError('A holder has `columns` only if split = "columns".')
    if file.servers and len(set(file.servers)) < 3:
        raise VeilError("Each of the three servers needs a key of its own.")
    return Agreement(
        holders={name: entry.public_key for name, entry in file.holders.items()},
        queriers={name: entry.public_key for name, entry in file.queriers.items()},
        broker=file.broker.public_key if file.broker else None,
        n_classes=len(schema.classes),
        n_features=len(schema.features),
        tokens=TableTokens.of_schema(schema, file.bins),
        k=file.k,
        protocol=file.protocol,
        parts=_parts(file, schema) if file.split == "columns" else {},
        colluders=file.colluders,
        schema=replace(schema, missing=()),
        servers=file.servers,
    )


def _parts(file: _File, schema: Schema) -> dict[str, tuple[int, ...]]:
    if file.id is None:
        raise VeilError('A split by columns needs the column of record IDs, as in id = "patient".')
    listed = [name for entry in file.holders.values() for name in entry.columns]
    wanted = schema.names
    if odd := [name for name in {*listed} if name not in (*wanted, schema.label)]:
        raise VeilError(f"The schema has no column {quote_some(sorted(odd))}.")
    if odd := [name for name in (*wanted, schema.label) if listed.count(name) != 1]:
        raise VeilError(f"Exactly one holder must list each of {quote_some(odd)} in `columns`.")
    parts = {}
    label_first = sorted(file.holders.items(), key=lambda item: schema.label not in item[1].columns)
    for name, entry in label_first:
        parts[name] = tuple(index for index, column in enumerate(wanted) if column in entry.columns)
        if not parts[name]:
            raise VeilError(f"The holder {quote(name)} needs a column besides the label.")
    return parts
