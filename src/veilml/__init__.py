"""Classification on sensitive tables, with the leak measured.

The names in `__all__` are the public interface; every module is internal. They load on first
use, so that the command line starts without NumPy or scikit-learn.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from veilml.audit.inspection import inspect
    from veilml.audit.run import run_audit
    from veilml.collect.bayes_estimator import ReconstructedNB
    from veilml.collect.measures import information_loss
    from veilml.collect.randomizer import Randomizer
    from veilml.collect.reconstruct import reconstruct_density
    from veilml.collect.tradeoff import tradeoff_curve
    from veilml.core.errors import LeakError, LeakWarning, VeilError, VeilWarning
    from veilml.core.guarantee import Guarantee
    from veilml.joint.knn_estimator import PrivateKNN
    from veilml.joint.local import private_match
    from veilml.joint.similarity import bwc_similarity
    from veilml.joint.svc_estimator import JointSVC
    from veilml.models.store import export_onnx, load, save
    from veilml.net.address import Provider
    from veilml.outsource.boost_estimator import PerturBoostClassifier
    from veilml.outsource.estimator import OutsourcedSVC
    from veilml.outsource.prediction import predict_remotely
    from veilml.prediction import predict
    from veilml.publish.anonymize import anonymize
    from veilml.publish.encoder import GeneralizationEncoder
    from veilml.publish.perturber import Perturber
    from veilml.publish.recoding import Recoding
    from veilml.release.converted import convert_svc
    from veilml.release.estimator import TaylorSVC
    from veilml.release.features import TaylorFeatures
    from veilml.release.private_estimator import PrivateSVC
    from veilml.tables.frames import read_table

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
    "GeneralizationEncoder": "publish.encoder",
    "Guarantee": "core.guarantee",
    "JointSVC": "joint.svc_estimator",
    "LeakError": "core.errors",
    "LeakWarning": "core.errors",
    "OutsourcedSVC": "outsource.estimator",
    "PerturBoostClassifier": "outsource.boost_estimator",
    "Perturber": "publish.perturber",
    "PrivateKNN": "joint.knn_estimator",
    "PrivateSVC": "release.private_estimator",
    "Provider": "net.address",
    "Randomizer": "collect.randomizer",
    "Recoding": "publish.recoding",
    "ReconstructedNB": "collect.bayes_estimator",
    "TaylorFeatures": "release.features",
    "TaylorSVC": "release.estimator",
    "VeilError": "core.errors",
    "VeilWarning": "core.errors",
    "anonymize": "publish.anonymize",
    "bwc_similarity": "joint.similarity",
    "convert_svc": "release.converted",
    "export_onnx": "models.store",
    "information_loss": "collect.measures",
    "inspect": "audit.inspection",
    "load": "models.store",
    "predict": "prediction",
    "predict_remotely": "outsource.prediction",
    "private_match": "joint.local",
    "read_table": "tables.frames",
    "reconstruct_density": "collect.reconstruct",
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
