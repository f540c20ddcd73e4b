"""convert_svc, and the scikit-learn classifier that it returns."""

import os
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, NoReturn, Unpack

import numpy as np
from sklearn.utils.metaestimators import available_if

from veilml.core import container
from veilml.core.arrays import Floats
from veilml.core.errors import VeilError
from veilml.core.files import PathLike
from veilml.core.outputs import check_outputs
from veilml.models.estimator import ModelClassifier
from veilml.models.interface import Interface, is_frame
from veilml.models.model import Model
from veilml.release.conversion.expansion import convert, file_source
from veilml.release.conversion.sklearn_source import estimator_source
from veilml.release.conversion.source import Source, outsourced_source
from veilml.tables.frames import as_table
from veilml.tables.io.dialect import Dialect, ReadOptions
from veilml.tables.source import as_names


class ConvertedSVC(ModelClassifier):
    """The result of `convert_svc`. It keeps no reference to its source.

    Attributes
    ----------
    degree_ : int
        The degree of the expansion, which is 1 for a linear kernel.
    gamma_ : float or None
        The kernel's width, or None for a linear kernel. An outsourced model whose kernel is too
        narrow for the degree is refitted on its landmarks, with a lower gamma.
    agreement_ : float
        The fraction of X, or else of the support vectors, that get the source's label.
    measured_on_ : str
        What `agreement_` was measured on, such as "240 rows".
    guarantee_ : Guarantee
        What the model discloses to whoever gets it.
    model_ : Model
        The result as plain data, which `veilml.save` writes.
    """

    degree_: int
    gamma_: float | None
    agreement_: float
    measured_on_: str | None = None  # An older pickle lacks it.

    def fit(self, X: Any, y: Any) -> NoReturn:
        raise VeilError("A converted model cannot be fitted. Convert another, or use TaylorSVC.")

    @available_if(lambda self: self.model_.calibration is not None)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Floats:
        return self.model_.predict_proba(X)

    def _scores(self, X: Any) -> Floats:
        return self.model_.scores(self.model_.interface.features(X))


def convert_svc(
    source: Any,
    degree: int | str = "auto",
    accept_leak: bool = False,
    X: Any = None,
    *,
    label: str | None = None,
    missing: str | Iterable[str] | None = None,
    output: PathLike | None = None,
    **options: Unpack[ReadOptions],
) -> ConvertedSVC:
    """Rewrite a Gaussian or linear SVM without its support vectors, as `veilml release` does.

    Parameters
    ----------
    source : fitted estimator, Model or path
        An SVC, a NuSVC or an outsourced SVM, or the path of an outsourced or LIBSVM model. An
        estimator may end a Pipeline of scalers, or be a search's best. An SVC inside
        ``CalibratedClassifierCV(ensemble=False)`` keeps its probabilities.
    degree : int or "auto", default="auto"
        The degree of the Taylor expansion. "auto" is 2, or the highest up to 5 at which the
        weights are too few to reconstruct the support vectors.
    accept_leak : bool, default=False
        Allow a higher degree than that, which otherwise raises LeakError.
    X : array, DataFrame or path, optional
        Rows, as the source takes them, on which to measure `agreement_`.
    label : str, optional
        A column of X that is not a feature.
    missing : str or list of str, optional
        More words that mean no value, for a source that has a schema.
    output : path, optional
        Also save the model here. The path is checked before the work starts.
    **options
        How to read X from a file, as for `read_table`.

    Returns
    -------
    ConvertedSVC
        A fitted classifier that takes what the source takes.
    """
    check_outputs([output], [source, X])
    dialect = Dialect.from_options(options)
    plain = _open(source)
    interface = plain.interface.also_missing(as_names(missing))
    plain = replace(plain, interface=interface)
    rows = None if X is None else _rows(X, label, dialect, interface)
    conversion = convert(plain, degree, accept_leak, rows)
    converted = ConvertedSVC()
    converted.model_ = conversion.model
    converted.classes_ = (
        conversion.model.classes_ if plain.classes is None else plain.classes.copy()
    )
    converted.degree_ = conversion.degree
    converted.gamma_ = conversion.gamma
    converted.agreement_ = conversion.agreement
    converted.measured_on_ = conversion.compared
    converted.n_features_in_ = len(interface.columns) or interface.n_features
    if interface.columns:
        converted.feature_names_in_ = np.array(interface.columns, dtype=object)
    if output is not None:
        container.write(conversion.model, output)
    return converted


def _open(source: Any) -> Source:
    if isinstance(source, str | os.PathLike):
        return file_source(source)
    return outsourced_source(source) if isinstance(source, Model) else estimator_source(source)


def _rows(X: Any, label: str | None, dialect: Dialect, interface: Interface) -> Any:
    """A table if columns are to be found by name, and otherwise X as it is."""
    by_name = is_frame(X) and interface.columns
    if not (label or by_name or isinstance(X, str | os.PathLike)):
        return X
    table = as_table(X, dialect, interface.columns or [label or ""])
    return table.without(table.require(label)) if label else table
