"""The audit of what one server sees of a job on secret shares."""

from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import Any, Self

import numpy as np

from veilml.audit.attacks.views import SharesView
from veilml.audit.findings import Report
from veilml.audit.scoring.truth import Truth
from veilml.audit.settings import AuditSettings
from veilml.audit.targets.inputs import read_data, read_truth, with_learned_encoding
from veilml.audit.targets.target import Request, Source, Target, is_path
from veilml.audit.targets.training_rows import RowAudit
from veilml.core import container
from veilml.core.errors import VeilError
from veilml.crypto.party_key import PartyKey
from veilml.crypto.sharing.ring import Words
from veilml.crypto.sharing.wire import Role
from veilml.models.interface import Interface
from veilml.provider.methods.shares.messages import N_OPENING_MESSAGES, SharesJob
from veilml.provider.methods.shares.recording import Message, ServerView
from veilml.tables.training import as_schema

_ONE_SERVER = (
    "This is what one server sees. Any two servers together can read the table, and the model "
    "needs an audit of its own."
)
_SEALED = (
    "The job's parts are sealed for its server, so this is what their carrier sees. To open them, "
    "pass the server's key (`key`). For its messages too, audit a view from `record_view`."
)
_OTHER_COLUMNS = (
    "The job has {:,} features and the table gives {:,}, so rows were not searched for. Pass the "
    "table that was shared, with the same options or `schema`."
)


@dataclass(frozen=True, eq=False)
class SharesTarget(Target):
    name: str
    job: SharesJob
    # The owners' parts, opened. It is empty if they could not be.
    uploads: Words
    messages: list[Message]
    truth: Truth
    settings: AuditSettings

    @staticmethod
    def recognizes(source: Source) -> bool:
        if source.file_kind == SharesJob.KIND:
            return container.inspect(source.value).about.get("method") == "shares"
        is_record = isinstance(source.value, ServerView | SharesJob)
        return is_record or source.file_kind == ServerView.KIND

    @classmethod
    def open(cls, source: Source, request: Request) -> Self:
        request.refuse_table_roles()
        record: Any = source.value
        name = "one server's view"
        if source.file_kind:
            name = Path(record).name
            is_view = source.file_kind == ServerView.KIND
            record = container.read(ServerView if is_view else SharesJob, record)
        if isinstance(record, SharesJob):
            job, uploads, messages = record, _opened(record, request.key), []
        elif request.key is not None:
            raise VeilError("A recorded view is open already, so `key` is not needed.")
        else:
            job, uploads = record.job, record.table.view(np.uint64)
            # The digests of the terms, which open a job, are public.
            messages = list(record.messages())[N_OPENING_MESSAGES:]
        # No attack here uses known rows.
        settings = replace(request.settings, known_rows=0)
        return cls(name, job, uploads, messages, _truth(job, request), settings)

    def view(self) -> tuple[SharesView]:
        role = self.job.role
        recorded = [message for message in self.messages if message.words.size]
        swaps = [
            (sent.words, answer.words)
            for sent, answer in pairwise(recorded)
            if (sent.source, sent.target) == (role, answer.source)
            and sent.words.size == answer.words.size
        ]
        received = [message.words for message in recorded if message.target == role]
        sealed = [part[: len(part) // 8 * 8].copy().view(np.uint64) for part in self.job.parts]
        has_rows = self.uploads.size > 0 and self._fits_table
        return (SharesView(self.truth.codebook, self.uploads, has_rows, sealed, received, swaps),)

    def report(self) -> Report:
        notes = [f"The server is {Role(self.job.role).title}. {_ONE_SERVER}"]
        if not self.uploads.size:
            notes.append(_SEALED)
        elif not self._fits_table:
            notes.append(_OTHER_COLUMNS.format(_n_features(self.job), len(self.truth.codebook.low)))
        if n_cut := sum(0 < message.words.size < message.size for message in self.messages):
            notes.append(f"Of {n_cut:,} long messages, only the start was recorded.")
        if n_left_out := sum(message.size and not message.words.size for message in self.messages):
            notes.append(f"The last {n_left_out:,} messages were not recorded.")
        audit = RowAudit(self.name, self.job.guarantee, self.truth, None, tuple(notes))
        report = audit.run(self.view(), self.settings)
        if report.verdict == "not_found" and not self._fits_table:
            return replace(report, verdict="inconclusive")
        return report

    @property
    def _fits_table(self) -> bool:
        return _n_features(self.job) == len(self.truth.codebook.low)


def _n_features(job: SharesJob) -> int:
    return job.training.plan.n_features if job.training else job.table_shape[1]


def _opened(job: SharesJob, key: Any) -> Words:
    if key is None:
        return np.empty((0, 0), np.uint64)
    key = container.read(PartyKey, key) if is_path(key) else key
    if getattr(key, "public", None) != job.terms.servers[job.role]:
        raise VeilError("This is the wrong key: the job is for another server.")
    return job.open_table(key)


def _truth(job: SharesJob, request: Request) -> Truth:
    """In the features that were shared. A lone owner encodes its rows first."""
    schema = as_schema(request.schema)
    interface = Interface.of_schema(schema) if schema else None
    table, holdout = read_data(request, interface)
    if interface is None:
        roles = replace(request.roles, label=table.label)
        interface = Interface.of_schema(roles.learn(table.as_table()))
    table = table.named_as(interface)
    holdout = holdout.named_as(interface) if holdout else None
    truth = read_truth(interface, table, holdout)
    if job.training and len(job.terms.contributions) == 1:
        return read_truth(with_learned_encoding(interface, table, truth), table, holdout)
    return truth
