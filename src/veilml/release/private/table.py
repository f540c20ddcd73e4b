"""Private training on a raw table, under a declared schema."""

import os
from dataclasses import replace
from typing import Any

from veilml.core.errors import LeakError, warn
from veilml.core.files import PathLike
from veilml.models.interface import Interface, class_weights
from veilml.models.model import Model
from veilml.privacy.bounds import Bounds
from veilml.privacy.ledger import Account
from veilml.privacy.noise import Noise
from veilml.release.private.svm import PrivateSettings, train_private
from veilml.tables.frames import as_table
from veilml.tables.io.dialect import Dialect
from veilml.tables.schema import Schema
from veilml.tables.schema.declared import read_declared, require_declared
from veilml.tables.schema.encode import match_labels
from veilml.tables.training import Roles, Training


def train_on_table(
    table: Any,
    dialect: Dialect,
    roles: Roles,
    schema: Schema | None,
    settings: PrivateSettings,
    account: Account,
    output: PathLike | None,
) -> Model:
    """The caller will write the model to `output`, if there is one."""
    if roles.group:
        raise LeakError(
            "`epsilon` protects rows, not groups, so it excludes `group`. Keep one row for each "
            "person, or divide epsilon by the most rows that one can have."
        )
    schema = require_declared(schema)
    roles.check_against(schema)
    interface = Interface.of_schema(schema)
    settings = replace(settings, class_weight=class_weights(settings.class_weight, interface))
    data = _read(table, dialect, schema)
    warn(
        "A private fit never reports cells or labels that do not fit the schema. "
        "`veilml.Schema.check` does, for your eyes only."
    )
    bounds = Bounds.of_schema(schema)
    model, _ = train_private(
        data.features, data.labels, interface, bounds, settings, account, Noise(), output
    )
    return model


def _read(source: Any, dialect: Dialect, schema: Schema) -> Training:
    if isinstance(source, str | os.PathLike):
        return read_declared(source, dialect, schema)
    from veilml.models import declared  # It loads scikit-learn, which the command does without.

    table = as_table(declared.encodable(source), dialect, [schema.label, *schema.names])
    table = replace(table, decimal=dialect.decimal)
    labels = match_labels(table, schema.label, schema.classes, schema.missing)
    return Training(schema, declared.schema_features(table, schema), labels, None)
