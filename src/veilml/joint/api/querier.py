"""The public querier."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal, Unpack

import numpy as np
import pandas as pd

from veilml.core import container, defaults
from veilml.core.files import PathLike
from veilml.core.outputs import check_room
from veilml.joint import guarantees
from veilml.joint.api.member import Member
from veilml.joint.api.results import JointPredictions
from veilml.joint.parties.querier import classify
from veilml.joint.training import coordinator
from veilml.models.interface import Interface
from veilml.models.model import Model
from veilml.tables.frames import as_table
from veilml.tables.io.dialect import Dialect, ReadOptions
from veilml.tables.io.write import check_table_name, write_table
from veilml.tables.schema.encode import encode_features
from veilml.tables.source import as_names


class Querier(Member):
    """The party that has rows classified, or coordinates a training and gets the model.

    Parameters
    ----------
    parties : str or path
        The TOML file that all parties share.
    key : str or path
        This party's key, from `make_party_key`.
    ca : str or path, optional
        Trust this certificate authority only, in place of the one that the parties' file names.
    timeout : float, default=120
        The seconds to wait for a server's next bytes.
    retry_for : float, optional
        The seconds to retry a server that is down or busy, as for a `Provider`.
    """

    _ROLE = "querier"

    def __init__(
        self,
        parties: PathLike,
        *,
        key: PathLike,
        ca: PathLike | None = None,
        timeout: float = defaults.TIMEOUT_SECONDS,
        retry_for: float | None = None,
    ) -> None:
        super().__init__(parties, key)
        self._ca = ca
        self._timeout = timeout
        self._retry_for = retry_for

    def query(
        self,
        table: Any,
        *,
        output: PathLike | None = None,
        missing: str | Iterable[str] | None = None,
        **options: Unpack[ReadOptions],
    ) -> JointPredictions:
        """Classify each row by k-NN over the holders' records, as `veilml joint query` does.

        Each row counts once against every holder's query budget.

        Parameters
        ----------
        table : path, or pandas or polars DataFrame
            The rows. Columns are matched by name.
        output : str or path, optional
            Write the predictions here too.
        missing : str or list of str, optional
            More words that mean no value.
        **options
            How to read a file, as for `read_table`.

        Returns
        -------
        JointPredictions
        """
        self._check_output(output, self._ca, table)
        if output:
            check_table_name(Path(output))
        schema = self._parties.schema.also_missing(as_names(missing))
        rows = as_table(table, Dialect.from_options(options), schema.names)
        records = self._parties.tokens.records(encode_features(schema, rows))
        with self._connect(self._ca, self._timeout, self._retry_for) as caller:
            codes = classify(caller, records)
        classes = Interface.of_schema(schema).classes
        index = table.index if isinstance(table, pd.DataFrame) else None
        result = JointPredictions(
            table=pd.DataFrame({"prediction": np.array(classes)[codes]}, index=index),
            guarantee=guarantees.queries(self._parties.agreement, *schema.reveals()),
            class_names=dict(zip(classes, schema.classes, strict=True)),
        )
        if output:
            write_table(result.as_text(), Path(output))
        return result

    def train(
        self,
        *,
        output: PathLike | None = None,
        degree: int | Literal["auto"] = "auto",
        gamma: float | Literal["auto"] | None = "auto",
        C: float = defaults.JOINT_C,
        exact: bool = False,
        epsilon: float | None = None,
        delta: float | None = None,
    ) -> Model:
        """Train a Taylor SVM on three or more holders' masked sums, as `veilml joint train` does.

        Parameters
        ----------
        output : str or path, optional
            Write the model here too. The name and the room on the disk are checked before any
            holder spends its budget.
        degree : int or "auto", default="auto"
            "auto" is 2, or with `epsilon` the highest that the noise allows.
        gamma : float or "auto", default="auto"
            "auto" is 1 / n_features, or with `epsilon` 3 / n_features on standardized columns.
        C : float, default=1.0
            The cost of the loss.
        exact : bool, default=False
            Use the squared hinge, and not least squares. Its many rounds can show rows.
        epsilon : float, optional
            Train with differential privacy. Each holder charges this to its ledger.
        delta : float, optional
            With `epsilon`. If not given, the lesser of 1e-6 and a tenth of 1 / n_rows.

        Returns
        -------
        Model
            It takes the raw columns of the parties' schema.
        """
        gamma = "auto" if gamma is None else gamma
        settings = coordinator.JointSettings(degree, gamma, C, exact, epsilon, delta)
        interface = Interface.of_schema(self._parties.schema)
        self._check_output(output, self._ca)
        if output:
            check_room(Path(output), coordinator.largest_model_bytes(interface, settings))
        with self._connect(self._ca, self._timeout, self._retry_for) as caller:
            model = coordinator.train(caller, interface, settings)
        if output:
            container.write(model, output)
        return model
