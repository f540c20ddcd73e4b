"""The former names of modules. A pickle names each class by its module, so they must still import.

An alias is made only when it is imported, so that `import veilml` stays quick.
"""

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

MOVED = {
    "collect.bayes_estimator": "collect.estimator",
    "collect.collection": "collect.reconstruction.collection",
    "collect.density": "collect.reconstruction.density",
    "collect.design": "collect.config",
    "collect.law": "collect.mechanisms.distribution",
    "collect.mechanism": "collect.mechanisms.mechanism",
    "collect.problem": "collect.reconstruction.problem",
    "collect.randomizer": "collect.mechanisms.randomizer",
    "collect.randomizer_file": "collect.mechanisms.randomizer_file",
    "collect.reports": "collect.reconstruction.reports",
    "collect.respond": "collect.mechanisms.respond",
    "joint.aggregation": "crypto.aggregation",
    "joint.agreement": "joint.parties.agreement",
    "joint.allowance": "joint.parties.allowance",
    "joint.broker": "joint.parties.broker",
    "joint.holder": "joint.parties.holder",
    "joint.knn_estimator": "joint.knn.estimator",
    "joint.modes": "joint.training.modes",
    "joint.parties_file": "joint.parties.parties_file",
    "joint.party": "joint.parties.party",
    "joint.private": "joint.training.private",
    "joint.svc_estimator": "joint.training.estimator",
    "joint.tokens": "joint.knn.tokens",
    "masks.key": "outsource.key",
    "masks.party_key": "crypto.party_key",
    "masks.rasp": "outsource.boost.rasp",
    "masks.secret": "core.secret",
    "masks.table_key": "publish.perturbation.key",
    "models.binned": "models.kinds.binned",
    "models.boosted": "models.kinds.boosted",
    "models.classifier": "models.estimator",
    "models.landmark": "models.kinds.landmark",
    "models.local": "models.kinds.local",
    "models.taylor": "models.kinds.taylor",
    "models.voting": "models.kinds.voting",
    "outsource.boost_estimator": "outsource.boost.estimator",
    "outsource.boosting": "outsource.boost.masking",
    "outsource.estimator": "outsource.svm.estimator",
    "outsource.forms": "outsource.encrypted.polynomial",
    "privacy.standardise": "privacy.standardize",
    "publish.check": "publish.anonymity.verification",
    "publish.classifiers": "publish.utility.classifiers",
    "publish.criteria": "publish.anonymity.criteria",
    "publish.encoder": "publish.utility.encoder",
    "publish.generalise": "publish.anonymity.generalize",
    "publish.hierarchy": "publish.hierarchies.arx",
    "publish.labels": "publish.hierarchies.labels",
    "publish.lattice": "publish.anonymity.lattice",
    "publish.levels": "publish.hierarchies.levels",
    "publish.mondrian": "publish.anonymity.mondrian",
    "publish.optimal": "publish.anonymity.optimal",
    "publish.perturber": "publish.perturbation.perturber",
    "publish.report": "publish.utility.report",
    "publish.request": "publish.config",
    "release.cluster_table": "release.taylor.cluster_table",
    "release.cluster_training": "release.taylor.cluster_training",
    "release.convert": "release.conversion.expansion",
    "release.converted": "release.conversion.estimator",
    "release.estimator": "release.taylor.estimator",
    "release.features": "release.taylor.features",
    "release.layout": "release.taylor.layout",
    "release.leaks": "release.leakage",
    "release.private_estimator": "release.private.estimators",
    "release.rare": "release.rare_categories",
    "release.source": "release.conversion.source",
    "release.training": "release.taylor.training",
    "svm.adaboost": "learn.boosting",
    "svm.calibration": "learn.calibration",
    "svm.conjugate": "learn.svm.conjugate",
    "svm.design": "learn.svm.design",
    "svm.kernels": "learn.svm.kernels",
    "svm.losses": "learn.svm.losses",
    "svm.monomials": "learn.taylor.monomials",
    "svm.newton": "learn.svm.newton",
    "svm.quadratic": "learn.svm.quadratic",
    "svm.reduced": "learn.svm.reduced",
    "svm.search": "learn.selection",
    "svm.sharded": "learn.svm.sharded",
    "svm.sparse_rows": "learn.taylor.sparse_rows",
    "svm.taylor": "learn.taylor.expansion",
    "svm.taylor_design": "learn.taylor.design",
    "svm.taylor_solver": "learn.taylor.solver",
    "tables.domain": "tables.parsing.domain",
    "tables.grid": "tables.io.grid",
    "tables.numbers": "tables.parsing.numbers",
    "tables.parquet": "tables.io.formats.parquet",
    "tables.read": "tables.io.read",
    "tables.sidecar": "tables.io.sidecar",
    "tables.spread": "tables.io.partitioned",
}
_REMOVED_PACKAGES = ("masks", "svm")


class _Aliases:
    """An import hook. Python asks it last, so it only sees names that no real module has."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        package, _, old = name.partition(".")
        if package != "veilml" or (old not in MOVED and old not in _REMOVED_PACKAGES):
            return None
        return ModuleSpec(name, self, is_package=old in _REMOVED_PACKAGES)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        if new := MOVED.get(module.__name__.removeprefix("veilml.")):
            vars(module)["__getattr__"] = import_module(f"veilml.{new}").__getattribute__


def install() -> None:
    sys.meta_path.append(_Aliases())
