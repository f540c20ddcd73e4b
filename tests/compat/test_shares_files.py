"""Stored files of training on shares still open, and a kept model still classifies."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support.shared_group import Keeper, by_rows, people

import veilml
from veilml.core import container
from veilml.crypto.party_key import PartyKey
from veilml.joint.shares.budgets import ModelAccount
from veilml.joint.shares.layout import Layout
from veilml.provider.methods.shares import receiving
from veilml.provider.methods.shares.messages import KeptModel, SharesJob, SharesResult
from veilml.provider.methods.shares.recording import ServerView
from veilml.provider.methods.shares.sealing import share_part
from veilml.provider.methods.shares.terms import Contribution, QueryTerms

SAMPLES = Path(__file__).parent / "formats" / "v2" / "shares"
RECORDS = {
    "job": SharesJob,
    "result": SharesResult,
    "view": ServerView,
    "model-budget": ModelAccount,
    "shared-model": veilml.SharedModel,
}


@pytest.mark.parametrize("name", RECORDS)
def test_each_kind_of_file_opens_whole(name):
    path = SAMPLES / f"{name}.veil"
    assert container.read(RECORDS[name], path).describe() == veilml.inspect(path).about


def test_stored_shares_of_a_model_give_the_stored_classes(tmp_path):
    table = pd.read_csv(SAMPLES / "table.csv")
    kept = [container.read(KeptModel, SAMPLES / f"share-{n}.veil") for n in ("a", "b", "dealer")]
    east, west = (container.read(PartyKey, SAMPLES / f"{n}-key.veil") for n in ("east", "west"))
    group = by_rows(tmp_path, people(40))
    rows = Layout(group.parties.agreement).words(None, group.interface.features(table))
    terms = QueryTerms(
        id="0" * 32,
        servers=receiving.local_servers(),
        receiver=east.public,
        contributions=(
            Contribution(east.public, 0, len(rows), tuple(range(rows.shape[1]))),
            Contribution(west.public, 0, len(rows), ()),
        ),
        model_id=kept[0].terms.id,
        n_rows=len(rows),
    )
    parts = [share_part(terms, 0, rows, east), share_part(terms, 1, rows[:, :0], west)]
    keepers = [Keeper({terms.model_id: share}) for share in kept]
    results = receiving.run_locally(receiving.jobs_of(terms, parts), keepers)
    classes = receiving.read_classes(terms, results, 2, east)
    assert np.array(["low", "high"])[classes].tolist() == table.expected.tolist()
