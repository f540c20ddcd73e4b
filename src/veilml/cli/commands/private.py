"""train --epsilon."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import BadParameter, Option

from veilml.cli.options import Budgeting, Columns, Reading, Searching
from veilml.core.errors import LeakError, warn

if TYPE_CHECKING:
    from veilml.cli.commands.release import Expanding
    from veilml.models.model import Model


@dataclass(frozen=True)
class Privacy(Budgeting):
    epsilon: Annotated[
        float | None, Option(metavar="E", help="Train with differential privacy, at this loss.")
    ] = None
    delta: Annotated[
        float | None, Option(metavar="D", help="Above 0, use Gaussian noise: for wide tables.")
    ] = None

    def train(
        self,
        table: Path,
        schema_path: Path | None,
        columns: Columns,
        expanding: "Expanding",
        searching: Searching,
        reading: Reading,
    ) -> "Model":
        from veilml.models.interface import Interface
        from veilml.privacy.bounds import Bounds
        from veilml.privacy.noise import Noise
        from veilml.release.private.svm import PrivateSettings, train_private
        from veilml.tables.schema.declared import read_declared, require_declared
        from veilml.tables.schema.file import read_schema

        if self.epsilon is None:
            raise BadParameter("--delta, --ledger and the budgets need --epsilon.")
        _refuse_unpaid(columns, expanding, searching)
        schema = require_declared(read_schema(schema_path) if schema_path else None)
        columns.roles().check_against(schema)
        interface = Interface.of_schema(schema)
        given = searching.arguments(interface)
        chosen = {name: _single(given[name]) for name in ("gamma", "C") if given[name]}
        settings = PrivateSettings(
            self.epsilon,
            self.delta or 0.0,
            "auto" if expanding.degree == "auto" else int(expanding.degree),
            class_weight=given["class_weight"],
            **chosen,
        )
        account = self.account()
        data, bounds = read_declared(table, reading.dialect(), schema), Bounds.of_schema(schema)
        if searching.seed is not None:
            warn("--seed has no effect: privacy noise is fresh on every fit.")
        warn(
            "A private fit never reports cells or labels that do not fit the schema. "
            "`veilml schema TABLE --check SCHEMA` does, for your eyes only."
        )
        arrays = data.features, data.labels
        return train_private(*arrays, interface, bounds, settings, account, Noise())[0]


def _single(values: list[float]) -> float | list[float]:
    return values[0] if len(values) == 1 else values


def _refuse_unpaid(columns: Columns, expanding: "Expanding", searching: Searching) -> None:
    unpaid = {
        "--search": expanding.search,
        "--max-columns": expanding.max_columns is not None,
        "--cells": expanding.cells is not None,
        "--proba": expanding.proba,
        "--threshold": searching.threshold is not None,
    }
    for flag in filter(unpaid.get, unpaid):
        raise LeakError(f"{flag} would use the rows without noise, so --epsilon excludes it.")
    if columns.group:
        raise LeakError(
            "--epsilon protects rows, not groups, so it excludes --group. Keep one row for each "
            "person, or divide epsilon by the most rows that one can have."
        )
