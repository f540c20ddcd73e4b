"""design_randomizer: the noise for each column of a table, which all sites share."""

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from veilml.collect import guarantees
from veilml.collect.config import Design
from veilml.collect.mechanisms.mechanism import Mechanism
from veilml.collect.mechanisms.randomizer import Randomizer, mechanism_of
from veilml.collect.mechanisms.randomizer_file import (
    ANY_COLUMN,
    read_randomizers,
    write_randomizers,
)
from veilml.core.errors import VeilError
from veilml.core.files import PathLike, real_path
from veilml.core.guarantee import Guarantee
from veilml.core.notebook import summary_html, table_html
from veilml.core.outputs import check_outputs
from veilml.tables.parsing.text import quote_some
from veilml.tables.schema import Schema


class TableRandomizer(Mapping[str, Randomizer]):
    """A `Randomizer` for each column, by name. It is the result of `design_randomizer`.

    It holds no secret. `randomize_table`, `reconstruct_table`, `ReconstructedNB` and `run_audit`
    all take one.

    Attributes
    ----------
    guarantee : Guarantee
        What the reports of one row hide and reveal.
    """

    def __init__(self, mechanisms: Mapping[str, Mechanism], inputs: Sequence[Path] = ()) -> None:
        self._mechanisms = dict(mechanisms)
        # The schema's file, which `save` must not replace.
        self._inputs = tuple(inputs)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Read a randomizer file.

        Parameters
        ----------
        path : path
            A file that `save` or `design_randomizer` wrote.

        Returns
        -------
        TableRandomizer
        """
        return cls(read_randomizers(path))

    def __getitem__(self, column: str) -> Randomizer:
        return Randomizer._of(self._mechanisms[column])

    def __iter__(self) -> Iterator[str]:
        return iter(self._mechanisms)

    def __len__(self) -> int:
        return len(self._mechanisms)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, TableRandomizer) and self._mechanisms == other._mechanisms

    def __repr__(self) -> str:
        return f"<veilml randomizer of {quote_some(list(self))}>"

    def _repr_html_(self) -> str:
        noise = table_html("Randomizer", ("Column", "Noise"), self._mechanisms.items())
        return noise + summary_html(
            "For one row", {"epsilon": self.guarantee.epsilon}, self.guarantee
        )

    @property
    def guarantee(self) -> Guarantee:
        """What the reports of one row hide and reveal."""
        return guarantees.of_table(self._mechanisms)

    def save(self, path: PathLike) -> None:
        """Write the file that respondents and collector share.

        Parameters
        ----------
        path : path
            Its name ends in .toml.
        """
        _check_output(Path(path), self._inputs)
        write_randomizers(self._mechanisms, path)


def design_randomizer(
    columns: Any = None,
    *,
    epsilon: float | None = None,
    privacy_loss: float | None = None,
    noise: Any = None,
    multiply: bool = False,
    bounds: Any = None,
    categories: Any = None,
    prior: Any = None,
    schema: Schema | PathLike | None = None,
    output: PathLike | None = None,
) -> TableRandomizer:
    """Choose the noise for each column of a table, as `veilml randomizer` does.

    Say how much with one of `epsilon`, `privacy_loss`, or `noise` alone. Each of `noise`, `bounds`,
    `categories` and `prior` is one value for all columns, or a dict by column, in which the key
    None stands for all the others. Bounds, categories and priors must be public knowledge.

    Parameters
    ----------
    columns : str or list of str, optional
        The columns to randomize, besides those that a dict names. If not given, the schema's.
    epsilon : float, optional
        Local differential privacy for a row. It is divided evenly among the columns.
    privacy_loss : float, optional
        Noise as wide as gives this loss in each column, such as 0.33.
    noise : SciPy distribution, str or dict, optional
        A distribution, or its text, such as "uniform(-2, 4)". With `privacy_loss` it is a shape:
        "uniform", "normal" or "laplace".
    multiply : bool, default=False
        Multiply by the noise, instead of adding it.
    bounds : (float, float) or dict, optional
        The least and the greatest value. Values beyond them are clipped.
    categories : list or dict, optional
        The values of a categorical column. "(other)" takes all that are not listed.
    prior : SciPy distribution, str, array or dict, optional
        For `privacy_loss`: how the values are distributed, or a public sample of them.
    schema : Schema or path, optional
        Take columns, bounds and categories from it. `epsilon` needs a declared one.
    output : path, optional
        Also write the randomizer to this .toml file.

    Returns
    -------
    TableRandomizer
    """
    inputs = [real_path(schema)] if isinstance(schema, str | os.PathLike) else []
    if output is not None:
        _check_output(Path(output), inputs)
    design = Design(
        columns=columns,
        epsilon=epsilon,
        privacy_loss=privacy_loss,
        noise=noise,
        multiply=multiply,
        bounds=bounds,
        categories=categories,
        prior=prior,
        schema=schema,
    )
    randomizer = TableRandomizer(design.mechanisms(), inputs)
    if output is not None:
        randomizer.save(output)
    return randomizer


def mechanisms_by_name(randomizer: Any) -> dict[str, Mechanism]:
    """From a randomizer file, a mapping of Randomizers, or one that serves any column."""
    if isinstance(randomizer, str | os.PathLike):
        return read_randomizers(randomizer)
    if not isinstance(randomizer, Mapping):
        return {ANY_COLUMN: mechanism_of(randomizer)}
    if not randomizer:
        raise VeilError("`randomizer` is empty. Give it a Randomizer for each column.")
    return {str(name): mechanism_of(given) for name, given in randomizer.items()}


def with_names(mechanisms: dict[str, Mechanism], names: Sequence[str]) -> dict[str, Mechanism]:
    """A single `Randomizer`, or the file that it wrote, serves any column."""
    if ANY_COLUMN not in mechanisms:
        return mechanisms
    if not names:
        raise VeilError("The randomizer names no column. Pass `columns`.")
    return dict.fromkeys(names, mechanisms[ANY_COLUMN])


def _check_output(path: Path, inputs: Sequence[Path]) -> None:
    check_outputs([path], inputs)
    if path.suffix.lower() != ".toml":
        raise VeilError("The name of a randomizer file ends in .toml.")
