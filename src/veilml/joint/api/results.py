"""What the public parties return."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from veilml.core.guarantee import Guarantee
from veilml.core.notebook import summary_html


@dataclass(frozen=True, eq=False, repr=False)
class JointPredictions:
    """The result of `Querier.query`.

    Attributes
    ----------
    table : pandas.DataFrame
        The column ``prediction``, with one row for each input row. A query by IDs also has
        their column.
    guarantee : Guarantee
        Who learned what.
    class_names : dict
        Each class as the schema spells it.
    """

    table: pd.DataFrame
    guarantee: Guarantee
    class_names: dict[Any, str]

    def as_text(self) -> pd.DataFrame:
        """The table with its classes spelled as in the schema, as the command writes it."""
        return self.table.assign(prediction=self.table["prediction"].map(self.class_names))

    def __repr__(self) -> str:
        return f"<JointPredictions of {len(self.table):,} rows>"

    def _repr_html_(self) -> str:
        counts = self.as_text()["prediction"].value_counts().to_dict()
        facts = {"rows": len(self.table), "predictions": counts}
        return summary_html("Joint predictions", facts, self.guarantee)


@dataclass(frozen=True, eq=False, repr=False)
class MatchedRows:
    """The result of `Holder.match`.

    Attributes
    ----------
    table : pandas.DataFrame
        The holder's rows whose IDs all other holders have too.
    left_out : int
        The number of its other rows.
    guarantee : Guarantee
        Who learned what.
    """

    table: pd.DataFrame
    left_out: int
    guarantee: Guarantee

    def describe(self) -> dict[str, Any]:
        """The numbers of rows that were kept and left out."""
        return {"rows": len(self.table), "left_out": self.left_out}

    def __repr__(self) -> str:
        return f"<MatchedRows: {len(self.table):,} kept, {self.left_out:,} left out>"

    def _repr_html_(self) -> str:
        return summary_html("Matched rows", self.describe(), self.guarantee)
