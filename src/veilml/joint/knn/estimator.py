"""Private k-NN as a scikit-learn classifier."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from veilml.core.arrays import dense
from veilml.core.errors import LeakWarning, VeilError, warn
from veilml.joint import guarantees, inputs
from veilml.joint.knn.similarity import bag_of
from veilml.joint.knn.tokens import Records, TableTokens, WordTokens
from veilml.joint.parties import local
from veilml.joint.parties.holder import Holding
from veilml.joint.parties.querier import classify
from veilml.learn.folds import costs_of_counts
from veilml.models.declared import declared_bounds
from veilml.models.interface import Interface, as_veil_error
from veilml.models.scaling import Scaling
from veilml.tables.parsing.text import quote_some

_OWN_VOCABULARY = "To all parties: every token that some record has, as the vocabulary."


class PrivateKNN(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """k-NN over several holders' records, of which the querier learns only the label.

    It runs the holders, the broker and the querier in this process, with the messages that
    `veilml joint` sends. So it keeps the records, and is for trials and not for release.

    Parameters
    ----------
    k : the records that vote, by their similarity. All that tie with the last vote too.
    protocol : "bfv", or "dh", which is far slower but needs no vocabulary and no extra
    bounds : (low, high), each a number or one for each column. The cuts span them; else −1 to 1.
    bins : a number column has a token for each of bins − 1 cuts
    split : "rows", or "columns" if each holder has other columns of the same rows, in one order
    schema : the path of a schema file, for DataFrames with categories or empty cells
    vocabulary : for token lists under "bfv", the public list of all tokens
    class_weight : None, "balanced", or a dict from class to a factor on its votes

    Attributes
    ----------
    guarantee_ : who learns what
    """

    def __init__(
        self,
        k: int = 5,
        protocol: str = "bfv",
        *,
        bounds: Any = None,
        bins: int = 16,
        split: str = "rows",
        schema: Any = None,
        vocabulary: Any = None,
        class_weight: Any = None,
    ) -> None:
        self.k = k
        self.protocol = protocol
        self.bounds = bounds
        self.bins = bins
        self.split = split
        self.schema = schema
        self.vocabulary = vocabulary
        self.class_weight = class_weight

    def fit(self, X: Any, y: Any = None) -> Self:
        """Takes a list with a pair (X, y) for each holder, or one holder's X and y.

        X is a table, or a list of lists of strings. In a split by columns, one y is enough.
        """
        self.__dict__.pop("_holdings", None)
        if self.split not in ("rows", "columns"):
            raise VeilError(f'split must be "rows" or "columns", not {self.split!r}.')
        Xs, ys = zip(*(inputs.pairs_of(X) if y is None else [(X, y)]), strict=True)
        self._schema, by_columns = inputs.schema_of(self.schema), self.split == "columns"
        if by_columns:
            _check_one_order([*Xs, *ys])
            blocks, Xs, ys = Xs, (_side_by_side(Xs),), (_one_of(ys),)
        self.classes_, labels = inputs.coded_labels(ys, self._schema)
        more = self._choose_tokens(Xs)
        records = [self._records(own) for own in Xs]
        for at, own in enumerate(records):
            inputs.check_rows(own, labels[at], at)
        holdings, parts = list(map(Holding, records, labels)), list[tuple[int, ...]]()
        if by_columns:
            parts = self._parts(blocks)
            holdings = [Holding(records[0][:, columns]) for columns in parts]
            holdings[0] = replace(holdings[0], labels=labels[0])
        codes = np.concatenate(labels)
        sizes = np.bincount(codes[codes >= 0], minlength=len(self.classes_)).clip(1)
        factors = costs_of_counts(self.class_weight, self.classes_.tolist(), sizes)
        self._agreed: dict[str, Any] = {
            "class_weight": tuple(factors.tolist()),
            "n_classes": len(self.classes_),
            "n_features": 0,
            "tokens": self._tokens,
            "k": self.k,
            "protocol": self.protocol,
            "parts": dict(zip(local.holder_names(len(parts)), parts, strict=True)),
        }
        agreement = local.gather(holdings, **self._agreed).agreement
        agreement.check_can_query()
        self.guarantee_, self._holdings = guarantees.queries(agreement, *more), holdings
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        check_is_fitted(self)
        records = self._records(X)
        return self.classes_[classify(local.gather(self._holdings, **self._agreed), records)]

    def tokenize(self, X: Any) -> list[list[str]]:
        """Each row's tokens, as `bwc_similarity` takes them."""
        check_is_fitted(self)
        return [list(self._tokens.bag(record).elements()) for record in self._records(X)]

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_holdings")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _choose_tokens(self, Xs: Sequence[Any]) -> list[str]:
        """Returns what else that reveals."""
        self._tokens: TableTokens | WordTokens
        if self._schema:
            if self.bounds is not None:
                raise VeilError("A schema has its own bounds. Leave out one of the two.")
            self._tokens = TableTokens.of_schema(self._schema, self.bins)
            self.classes_ = np.array(Interface.of_schema(self._schema).classes)
            return list(self._schema.reveals())
        if self.vocabulary is None and not _is_token_lists(Xs[0]):
            with as_veil_error():
                width = validate_data(self, Xs[0], accept_sparse="csr").shape[1]
            names, bounds = getattr(self, "feature_names_in_", None), self.bounds
            low, high = declared_bounds((-1, 1) if bounds is None else bounds, width, names)
            self._scaling = replace(Scaling.of_bounds(low, high), limits=None)
            self._tokens = TableTokens.of([0] * width, self.bins)
            with as_veil_error():
                first = self._scaling.apply(dense(check_array(Xs[0], accept_sparse="csr")))
            if len(first) > 10 and np.ptp(first, axis=0).max() < 4 / self.bins:
                warn("The values span so little of the bounds that they look alike. Pass bounds.")
            return []
        self._tokens = WordTokens()
        if self.protocol == "dh":
            return []
        used = {token for own in Xs for record in own for token in bag_of(record)}
        listed = used if self.vocabulary is None else set(bag_of(self.vocabulary))
        if absent := sorted(used - listed):
            raise VeilError(f"The vocabulary lacks {quote_some(absent)}.")
        self._tokens = WordTokens(tuple(sorted(listed)) or ("",))
        if self.vocabulary is None:
            warn("The vocabulary is taken from the records. Pass a public one.", LeakWarning)
        return [_OWN_VOCABULARY] * (self.vocabulary is None)

    def _records(self, X: Any) -> Records:
        if isinstance(self._tokens, WordTokens):
            if isinstance(X, pd.DataFrame) or not isinstance(X, Collection) or not len(X):
                raise VeilError("Pass a list of records, each a list of tokens.")
            return self._tokens.records(list(map(bag_of, X)))
        if self._schema:
            return self._tokens.records(Interface.of_schema(self._schema).features(X))
        X = inputs.in_order_of(getattr(self, "feature_names_in_", None), X)
        with as_veil_error():
            X = validate_data(self, X, reset=False, accept_sparse="csr", dtype=np.float64)
        features = self._scaling.apply(dense(X))
        if np.mean(np.abs(features) > 1.5) > 0.25:
            warn("Many values lie far outside the bounds, and look alike. Pass bounds, or scale X.")
        return self._tokens.records(features)

    def _parts(self, blocks: Sequence[Any]) -> list[tuple[int, ...]]:
        if self._schema:
            places = {name: at for at, name in enumerate(self._schema.names)}
            return [tuple(places[name] for name in own if name in places) for own in blocks]
        ends = np.cumsum([0, *(np.shape(own)[1] for own in blocks)]).tolist()
        return [tuple(range(*ends[at : at + 2])) for at in range(len(blocks))]


def _is_token_lists(X: Any) -> bool:
    if not isinstance(X, list | tuple | pd.Series):
        return False
    return any(isinstance(token, str) for record in X if np.iterable(record) for token in record)


def _check_one_order(given: Sequence[Any]) -> None:
    indices = [own.index for own in given if isinstance(own, pd.DataFrame | pd.Series)]
    if any(set(own) == set(indices[0]) and not own.equals(indices[0]) for own in indices[1:]):
        raise VeilError(
            "The holders' rows have one index, but in different orders. Align them with "
            "sort_index(), or drop the index if they are aligned by position."
        )


def _side_by_side(blocks: Sequence[Any]) -> Any:
    if any(map(_is_token_lists, blocks)):
        raise VeilError("Token lists have no columns to split by.")
    if len({np.shape(own)[:1] for own in blocks}) > 1:
        raise VeilError("In a split by columns, all holders need the same rows. Match them first.")
    if all(isinstance(own, pd.DataFrame) for own in blocks):
        return pd.concat([own.reset_index(drop=True) for own in blocks], axis=1)
    with as_veil_error():
        return np.hstack([dense(check_array(own, accept_sparse="csr")) for own in blocks])


def _one_of(ys: Sequence[Any]) -> Any:
    given = [y for y in ys if y is not None]
    if not given or not all(np.array_equal(y, given[0]) for y in given):
        raise VeilError(
            "In a split by columns, one holder needs y, and any other the same or None."
        )
    return given[0]
