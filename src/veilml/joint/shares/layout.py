"""The joint table: who gives which part of it, and how it is scaled.

All of it follows from the parties' file, so each holder can check the coordinator's terms.
"""

import hashlib
from collections.abc import Mapping, Sequence

import numpy as np

from veilml.core.arrays import Floats, Matrix, dense
from veilml.core.errors import LeakError, VeilError, check_limit
from veilml.crypto.sharing.ring import Words
from veilml.joint.parties.agreement import Agreement
from veilml.learn.metrics import positive_classes
from veilml.provider.methods.shares.plan import MAX_CLASSES, MAX_FEATURES
from veilml.provider.methods.shares.sealing import feature_words
from veilml.provider.methods.shares.terms import Contribution
from veilml.tables.schema import Schema

# The plan's gammas suit a variance of about 1. The schema's bounds become ±1, and usually lie about
# three standard deviations out. A category's 0 or 1 has a standard deviation of at most a half.
_NUMBER_SCALE, _CATEGORY_SCALE = 3.0, 2.0


class Layout:
    def __init__(self, agreement: Agreement) -> None:
        schema = agreement.schema
        if agreement.servers is None or not isinstance(schema, Schema):
            raise VeilError(
                "Work on shares needs the three servers' public keys in the parties' file, the "
                'dealer\'s last: servers = ["...", "...", "..."].'
            )
        if len(agreement.holders) < 2:
            raise VeilError(
                "Joint work on shares needs two holders or more. For one, use "
                "`veilml.train_outsourced`."
            )
        if schema.source != "declared":
            raise LeakError(
                "Work on shares needs a declared schema, since all parties see it, and this one "
                "was learned from rows. Declare one with `veilml.Schema.declare`."
            )
        check_limit("features", agreement.n_features, MAX_FEATURES, "Declare fewer columns.")
        check_limit("classes", agreement.n_classes, MAX_CLASSES, "Merge classes.")
        self.agreement = agreement
        self.servers = agreement.servers
        # In the order of their contributions.
        self.holders = sorted(agreement.holders)
        widths = [len(column.features) for column in schema.columns]
        self._column_of_feature = np.repeat(np.arange(len(widths)), widths)
        is_category = np.array([column.type == "category" for column in schema.columns])
        self.scale: Floats = np.where(is_category, _CATEGORY_SCALE, _NUMBER_SCALE).repeat(widths)

    @property
    def context(self) -> str:
        """A digest of all that a kept model depends on. Queriers and addresses may change."""
        agreed = self.agreement
        settled = (
            agreed.fingerprints["schema"],
            sorted(agreed.holders.items()),
            sorted(agreed.parts.items()),
            agreed.lead,
            self.servers,
            self.scale.tolist(),
        )
        return hashlib.sha256(repr(settled).encode()).hexdigest()

    def features_of(self, holder: str | None) -> tuple[int, ...]:
        """The places of a holder's features in the table. A querier's rows have them all."""
        if holder is None or not self.agreement.parts:
            return tuple(range(len(self.scale)))
        is_held = np.isin(self._column_of_feature, self.agreement.parts[holder])
        return tuple(np.flatnonzero(is_held).tolist())

    def words(self, holder: str | None, features: Matrix) -> Words:
        """From features as the schema encodes them. A value beyond a bound counts as that bound."""
        scale = self.scale[list(self.features_of(holder))]
        return feature_words(dense(features).clip(-1, 1) * scale)

    def for_training(self, n_rows: Mapping[str, int]) -> tuple[Contribution, ...]:
        agreed = self.agreement
        n_scores = len(positive_classes(agreed.n_classes))
        labels = tuple(range(agreed.n_features, agreed.n_features + n_scores))
        contributions = []
        first_row = 0
        for name in self.holders:
            columns = self.features_of(name) + (labels if agreed.lead in (None, name) else ())
            contributions.append(Contribution(agreed.keys[name], first_row, n_rows[name], columns))
            if not agreed.parts:
                first_row += n_rows[name]
        return tuple(contributions)

    def for_query(self, querier: str, n_rows: int, by_ids: bool) -> tuple[Contribution, ...]:
        """With IDs the holders give the columns. Else the querier does, and they only consent."""
        keys = self.agreement.keys
        if by_ids:
            return tuple(
                Contribution(keys[name], 0, n_rows, self.features_of(name)) for name in self.holders
            )
        consents = (Contribution(keys[name], 0, 0, ()) for name in self.holders)
        return (*consents, Contribution(keys[querier], 0, n_rows, self.features_of(None)))

    def check_takes_ids(self) -> None:
        if not self.agreement.parts:
            raise VeilError("`ids` needs a split by columns. Pass the rows themselves as a table.")


def query_id(call: str, ids: Sequence[str]) -> str:
    """It binds a query's terms to its IDs, so that all holders give the same people's columns.

    The servers never see `call`, so they cannot test a guess at the IDs.
    """
    return hashlib.sha256(ascii((call, tuple(ids))).encode()).hexdigest()[:32]
