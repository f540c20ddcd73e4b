"""The public interface. lazy_loader reads this list, and imports each name on first use."""

from .audit.run import run_audit as run_audit
from .collect.estimator import ReconstructedNB as ReconstructedNB
from .collect.measures import information_loss as information_loss
from .collect.mechanisms.randomizer import Randomizer as Randomizer
from .collect.reconstruction.reconstruct import reconstruct_density as reconstruct_density
from .collect.tradeoff import tradeoff_curve as tradeoff_curve
from .core.errors import LeakError as LeakError
from .core.errors import LeakWarning as LeakWarning
from .core.errors import LimitError as LimitError
from .core.errors import VeilError as VeilError
from .core.errors import VeilWarning as VeilWarning
from .core.guarantee import Guarantee as Guarantee
from .core.progress import on_progress as on_progress
from .inspection import inspect as inspect
from .joint.knn.estimator import PrivateKNN as PrivateKNN
from .joint.knn.similarity import bwc_similarity as bwc_similarity
from .joint.parties.local import private_match as private_match
from .joint.training.estimator import JointSVC as JointSVC
from .models.model import Model as Model
from .models.store import export_onnx as export_onnx
from .models.store import load as load
from .models.store import save as save
from .net.address import Provider as Provider
from .outsource.boost.estimator import PerturBoostClassifier as PerturBoostClassifier
from .outsource.prediction import predict_remotely as predict_remotely
from .outsource.svm.estimator import OutsourcedSVC as OutsourcedSVC
from .prediction import Predictions as Predictions
from .prediction import predict as predict
from .publish.anonymize import anonymize as anonymize
from .publish.perturbation.perturber import Perturber as Perturber
from .publish.recoding import Recoding as Recoding
from .publish.utility.encoder import GeneralizationEncoder as GeneralizationEncoder
from .release.conversion.estimator import ConvertedSVC as ConvertedSVC
from .release.conversion.estimator import convert_svc as convert_svc
from .release.private.estimators import PrivateSVC as PrivateSVC
from .release.taylor.estimator import TaylorSVC as TaylorSVC
from .release.taylor.features import TaylorFeatures as TaylorFeatures
from .release.train import train as train
from .tables.frames import read_table as read_table
from .tables.schema import Schema as Schema
from .tables.schema.results import BlankSchema as BlankSchema
from .tables.schema.results import SchemaCheck as SchemaCheck

__version__: str
