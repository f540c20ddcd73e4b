"""run_audit: every recovery that fits the file, within a time budget."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from veilml.audit.attacks import attacks_for
from veilml.audit.attacks.views import ModelView
from veilml.audit.findings import Finding, Report, judge, verdict_of
from veilml.audit.mitigations import price_remedies
from veilml.audit.scoring.trials import Trials
from veilml.audit.scoring.truth import Truth
from veilml.audit.settings import AuditSettings
from veilml.audit.targets.inputs import Data, known_interface, open_key, read_truth
from veilml.audit.targets.model import Subject, open_subject
from veilml.audit.targets.published import Hints, is_table, open_table
from veilml.audit.targets.published_audit import audit_table
from veilml.audit.targets.randomized import Randomized, audit_randomized
from veilml.core import defaults, progress
from veilml.core.errors import VeilError
from veilml.core.files import PathLike
from veilml.core.randomness import Seed, generator
from veilml.core.threads import serial_blas
from veilml.tables.source import as_names, reader_of
from veilml.tables.training import Roles

_ATTACKS_SHARE = 0.85


def run_audit(
    model_or_path: Any,
    X: Any,
    y: Any = None,
    holdout: Any = None,
    known_rows: int | None = None,
    *,
    key: PathLike | None = None,
    schema: PathLike | None = None,
    seconds: float = defaults.AUDIT_SECONDS,
    show_rows: bool = False,
    random_state: Seed = 0,
    quasi: Any = None,
    sensitive: Any = None,
    group: Any = None,
) -> Report:
    """Play the adversary on your own file, and report which of your rows came out.

    Parameters
    ----------
    model_or_path : any fitted classifier, or the path of a model, a LIBSVM model or a masked job;
        or a published table, as the result of `anonymize`, a DataFrame or a path;
        or a `Randomizer`, a dict of them by column, or the path of their file or their reports
    X, y : the rows and labels that it was made from. For a published table, X is the original.
    holdout : (X, y) of people like those, who were not in the data. Membership inference needs it.
    known_rows : the verdict counts adversaries who know at most this many true rows; by default
        twice the number of features
    key, schema : the path of a job's or table's key, for scoring only; or of a job's schema
    seconds : the time budget. An attack that does not finish is inconclusive.
    show_rows : keep a few true and recovered rows in the report
    random_state : steers which rows are known, and the baselines
    quasi, sensitive : for a published table, columns to take in place of those that it names
    group : for a published table, the column of X that says whose row it is. Classes are then
        counted in people. By default it is the group that the table was published with.
    """
    settings = AuditSettings(known_rows, seconds, show_rows, random_state)
    if randomized := Randomized.open(model_or_path):
        frame = X if isinstance(X, pd.DataFrame) else pd.DataFrame(X)
        if isinstance(y, pd.Series) and y.name in randomized.mechanisms:
            frame = frame.assign(**{y.name: y.to_numpy()})
        return audit_randomized(randomized, reader_of(frame).table, (), settings)
    if is_table(model_or_path):
        original = reader_of(X if isinstance(X, pd.DataFrame) else pd.DataFrame(X))
        hints = Hints(as_names(quasi), as_names(sensitive), getattr(y, "name", None), group)
        return audit_table(open_table(model_or_path, key), original, hints, settings)
    if quasi is not None or sensitive is not None or group is not None:
        raise VeilError("quasi, sensitive and group apply to a published table only.")
    subject = open_subject(model_or_path)
    if holdout is not None and not (isinstance(holdout, tuple | list) and len(holdout) == 2):
        raise VeilError("holdout must be a pair (X, y) of rows that were not in the data.")
    control = None if holdout is None else Data.of_arrays(holdout[0], holdout[1], "holdout")
    secret = open_key(subject, key)
    interface, data = known_interface(subject, secret, schema), Data.of_arrays(X, y, "X, y")
    return audit(subject, read_truth(subject, interface, data, control, secret, Roles()), settings)


def audit(subject: Subject, truth: Truth, settings: AuditSettings) -> Report:
    clock, rng = settings.clock(), generator(settings.random_state)
    (n_rows, width), view = truth.table.rows.shape, subject.view(truth.codebook)
    known_rows = settings.most_known(n_rows, width)
    recoveries, trials = attacks_for(view), Trials(view, truth, known_rows, rng)
    findings, attacks = list[Finding](), clock.part(_ATTACKS_SHARE)
    progress.report("Auditing", 0, 100)
    # Attacks divide by whatever they find, and the remedies' models are thrown away.
    with serial_blas(), np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        for at, recovery in enumerate(recoveries):
            share = recovery.effort / sum(later.effort for later in recoveries[at:])
            findings += trials.findings(recovery, attacks.part(min(1.0, 1.5 * share)))
        remedies = price_remedies(subject, view, truth, clock, rng)
    progress.report("Auditing", 100, 100)
    findings = judge(findings, known_rows)
    notes = list(subject.notes)
    if truth.holdout is None:
        notes.append("Without a holdout, other rows of the table or made-up ones were the control.")
    verdict = verdict_of(findings, {recovery.name for recovery in recoveries if recovery.is_attack})
    if verdict == "not_found" and isinstance(view, ModelView):
        notes.append("This holds only if the table is the one that the model was made from.")
        if subject.guarantee.kind == "none" and view.weights:
            verdict = "inconclusive"
            notes.append("The attacks failed, but the model breaks the leak rule.")
    return Report(
        verdict=verdict,
        findings=findings
        if settings.show_rows
        else [replace(each, examples=()) for each in findings],
        remedies=remedies,
        subject=subject.name,
        guarantee=subject.guarantee,
        rows=n_rows,
        columns=truth.columns,
        known_rows=known_rows,
        notes=notes,
    )
