"""Classification on sensitive tables, with the leak measured.

The names in `__all__` are the public interface; every module is internal. They load on first
use, so that the command line starts without NumPy or scikit-learn.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from veilml import _moved

if TYPE_CHECKING:
    from veilml.audit.run import run_audit
    from veilml.collect.estimator import ReconstructedNB
    from veilml.collect.measures import information_loss
    from veilml.collect.mechanisms.randomizer import Randomizer
    from veilml.collect.reconstruction.reconstruct import reconstruct_density
    from veilml.collect.tradeoff import tradeoff_curve
    from veilml.core.errors import LeakError, LeakWarning, VeilError, VeilWarning
    from veilml.core.guarantee import Guarantee
    from veilml.inspection import inspect
    from veilml.joint.knn.estimator import PrivateKNN
    from veilml.joint.knn.similarity import bwc_similarity
    from veilml.joint.parties.local import private_match
    from veilml.joint.training.estimator import JointSVC
    from veilml.models.store import export_onnx, load, save
    from veilml.net.address import Provider
    from veilml.outsource.boost.estimator import PerturBoostClassifier
    from veilml.outsource.prediction import predict_remotely
    from veilml.outsource.svm.estimator import OutsourcedSVC
    from veilml.prediction import predict
    from veilml.publish.anonymize import anonymize
    from veilml.publish.perturbation.perturber import Perturber
    from veilml.publish.recoding import Recoding
    from veilml.publish.utility.encoder import GeneralizationEncoder
    from veilml.release.conversion.estimator import convert_svc
    from veilml.release.private.estimators import PrivateSVC
    from veilml.release.taylor.estimator import TaylorSVC
    from veilml.release.taylor.features import TaylorFeatures
    from veilml.tables.frames import read_table

_moved.install()

__version__ = "0.1.0"
__all__ = [
    "GeneralizationEncoder",
    "Guarantee",
    "JointSVC",
    "LeakError",
    "LeakWarning",
    "OutsourcedSVC",
    "PerturBoostClassifier",
    "Perturber",
    "PrivateKNN",
    "PrivateSVC",
    "Provider",
    "Randomizer",
    "Recoding",
    "ReconstructedNB",
    "TaylorFeatures",
    "TaylorSVC",
    "VeilError",
    "VeilWarning",
    "anonymize",
    "bwc_similarity",
    "convert_svc",
    "export_onnx",
    "information_loss",
    "inspect",
    "load",
    "predict",
    "predict_remotely",
    "private_match",
    "read_table",
    "reconstruct_density",
    "run_audit",
    "save",
    "tradeoff_curve",
]
_HOMES = {
    "GeneralizationEncoder": "publish.utility.encoder",
    "Guarantee": "core.guarantee",
    "JointSVC": "joint.training.estimator",
    "LeakError": "core.errors",
    "LeakWarning": "core.errors",
    "OutsourcedSVC": "outsource.svm.estimator",
    "PerturBoostClassifier": "outsource.boost.estimator",
    "Perturber": "publish.perturbation.perturber",
    "PrivateKNN": "joint.knn.estimator",
    "PrivateSVC": "release.private.estimators",
    "Provider": "net.address",
    "Randomizer": "collect.mechanisms.randomizer",
    "Recoding": "publish.recoding",
    "ReconstructedNB": "collect.estimator",
    "TaylorFeatures": "release.taylor.features",
    "TaylorSVC": "release.taylor.estimator",
    "VeilError": "core.errors",
    "VeilWarning": "core.errors",
    "anonymize": "publish.anonymize",
    "bwc_similarity": "joint.knn.similarity",
    "convert_svc": "release.conversion.estimator",
    "export_onnx": "models.store",
    "information_loss": "collect.measures",
    "inspect": "inspection",
    "load": "models.store",
    "predict": "prediction",
    "predict_remotely": "outsource.prediction",
    "private_match": "joint.parties.local",
    "read_table": "tables.frames",
    "reconstruct_density": "collect.reconstruction.reconstruct",
    "run_audit": "audit.run",
    "save": "models.store",
    "tradeoff_curve": "collect.tradeoff",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'veilml' has no attribute {name!r}")
    return getattr(import_module(f"veilml.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
