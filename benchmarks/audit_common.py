"""One recovery at a time, with the audit's own trials and scoring."""

import warnings
from importlib import import_module
from pkgutil import walk_packages

import numpy as np

from veilml.audit import attacks
from veilml.audit.clock import Clock
from veilml.audit.scoring.trials import Trials
from veilml.audit.targets.inputs import Data, read_truth
from veilml.audit.targets.model import open_subject
from veilml.core.threads import serial_blas
from veilml.models.interface import Interface
from veilml.outsource.settings import SvmSettings
from veilml.outsource.svm.masking import mask
from veilml.tables.training import Roles

warnings.simplefilter("ignore")


def model_trials(model, X, y, seed=0):
    subject = open_subject(model)
    truth = read_truth(subject, subject.interface, Data.of_arrays(X, y, "X"), None, None, Roles())
    return Trials(subject.view(truth.codebook), truth, 0, np.random.default_rng(seed))


def masked(X, y, **settings):
    """A job and its key."""
    return mask(X, y, Interface.of_arrays(np.unique(y), X.shape[1], None), SvmSettings(**settings))


def job_trials(path, key, X, y, seed=0):
    subject = open_subject(path)
    truth = read_truth(subject, key.interface, Data.of_arrays(X, y, "X"), None, key, Roles())
    return Trials(subject.view(truth.codebook), truth, 0, np.random.default_rng(seed))


def findings(trials, name, seconds=30):
    """By the number of known rows."""
    recovery = next(
        import_module(found.name).ATTACK
        for found in walk_packages(attacks.__path__, "veilml.audit.attacks.")
        if found.name.endswith(f".{name}") and ".solvers." not in found.name
    )
    with serial_blas():
        return {each.known_rows: each for each in trials.findings(recovery, Clock.of(seconds))}


def only(trials, name, seconds=30):
    (finding,) = findings(trials, name, seconds).values()
    return finding
