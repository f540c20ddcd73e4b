"""Reading a holder's table."""

from collections.abc import Set
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from veilml.core.arrays import dense
from veilml.core.errors import VeilError, warn
from veilml.joint.parties.holder import Holding
from veilml.joint.parties.parties_file import Parties
from veilml.tables.io.read import Dialect, read_table
from veilml.tables.parsing.text import fold_word, quote
from veilml.tables.schema.declared import check_against, read_declared, require_declared
from veilml.tables.schema.encode import encode_features, encode_labels, has_label, labelled_rows
from veilml.tables.table import Table


def read_holding(
    parties: Parties, holder: str, path: Path, dialect: Dialect, uses: Set[str]
) -> Holding:
    schema, agreed = parties.schema_of(holder), parties.agreement
    tokens = parties.tokens.part(agreed.parts[holder]) if agreed.parts else parties.tokens
    # A private holder leaves out no row for its values.
    table = read_table(
        path,
        replace(dialect, titles=False, private=True) if "private" in uses else dialect,
        schema.names,
    )
    ids = read_ids(parties, table) if "match" in uses or agreed.parts else []
    if not agreed.parts:
        warn_of_missing_ids(parties, table, ids)
        if "private" in uses:
            rows = read_declared(path, dialect, require_declared(schema))
            try:
                check_against(path, dialect, schema)
            except VeilError as error:
                if uses != {"private"}:
                    raise
                # Whether a private holder runs must not depend on a cell. Only its owner is told.
                warn(f"Private training passes over what it cannot read: {error}")
            return Holding(tokens.records(rows.features), rows.labels, dense(rows.features), ids)
        table = labelled_rows(table, schema.label, schema.missing)
        features = dense(encode_features(schema, table))
        labels = encode_labels(table, schema.label, schema.classes)
        return Holding(tokens.records(features), labels, features, ids)
    order = np.array(sorted(range(len(ids)), key=ids.__getitem__))
    for at in np.flatnonzero(pd.Series(["", *ids]).duplicated()[1:])[:1]:
        reason = (
            f"{quote(ids[at])} is there twice"
            if ids[at]
            else "the ID is empty, or a word for a missing value"
        )
        where = table.where(at, parties.id or "")
        raise VeilError(f"{where}: {reason}. A split by columns needs one row for each ID.")
    records = tokens.records(encode_features(schema, table))[order]
    if holder != agreed.lead:
        return Holding(records, ids=sorted(ids))
    # A row without a label stays, since the other holders have it too. It never votes.
    labels, known = np.full(len(table), -1), has_label(table, schema.label, schema.missing)
    labelled = labelled_rows(table, schema.label, schema.missing)
    labels[known] = encode_labels(labelled, schema.label, schema.classes)
    return Holding(records, labels[order], ids=sorted(ids))


def read_ids(parties: Parties, table: Table) -> list[str]:
    if parties.id is None:
        raise VeilError('Matching needs the column of IDs in the parties\' file: id = "patient".')
    values, codes = table.distinct(table.require(parties.id), parties.schema.missing)
    return [fold_word(values[code]) for code in codes.tolist()]


def warn_of_missing_ids(parties: Parties, table: Table, ids: list[str]) -> None:
    if "" in ids:
        warn(
            f"{table.where(ids.index(''), parties.id or '')}: the ID is empty, or a word that the "
            f"schema takes for a missing value. {ids.count(''):,} such row(s) can match no other."
        )
