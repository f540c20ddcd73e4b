"""One attack at a time, with the audit's own trials and scoring."""

import warnings

import numpy as np

from veilml.audit.attacks import attacks_for
from veilml.audit.clock import Clock
from veilml.audit.scoring.trials import Trials
from veilml.audit.settings import AuditSettings
from veilml.audit.targets import target_for
from veilml.audit.targets.target import Request, Source
from veilml.core.threads import serial_blas
from veilml.models.interface import Interface
from veilml.outsource.settings import SvmSettings
from veilml.outsource.svm.masking import mask

warnings.simplefilter("ignore")


def _trials(audited, X, y, key, seed):
    source = Source.of(audited)
    request = Request(X, AuditSettings(0, 1, False, seed), y=y, key=key)
    target = target_for(source).open(source, request)
    (view,) = target.view()
    return Trials(view, target.truth, 0, np.random.default_rng(seed))


def model_trials(model, X, y, seed=0):
    return _trials(model, X, y, None, seed)


def masked(X, y, **settings):
    """A job of the plain features, and its key."""
    interface = Interface.of_arrays(np.unique(y), X.shape[1], None)
    return mask(X, y, interface, SvmSettings(tuning="grid", **settings))


def job_trials(job, key, X, y, seed=0):
    return _trials(job, X, y, key, seed)


def findings(trials, name, seconds=30):
    """By the number of known rows."""
    (attack,) = (attack for attack in attacks_for(trials.view) if attack.name == name)
    with serial_blas():
        return {found.known_rows: found for found in trials.findings(attack, Clock.of(seconds))}


def only(trials, name, seconds=30):
    (finding,) = findings(trials, name, seconds).values()
    return finding
