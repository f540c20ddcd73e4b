"""Plots of reports and of reconstructions."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from veilml.collect.reconstruction.density import Density
from veilml.core.arrays import Floats
from veilml.core.container import check_not_key
from veilml.core.errors import VeilError, warn
from veilml.core.files import PathLike, atomic_write
from veilml.tables.parsing.numbers import LARGEST

_MOST_PANELS = 24
_MOST_CLASSES = 10
_MOST_LABELS = 40
_GRAY = "#c4c7cc"


def check_plot_name(path: Path) -> None:
    if path.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise VeilError(f"Cannot draw into {path}. Use a name that ends in .png, .svg or .pdf.")


def plot_densities(
    columns: Mapping[str, Mapping[str, Density]], reports: Mapping[str, Floats], path: PathLike
) -> None:
    """A panel for each column and a line for each class, over the reports' histogram."""
    with _panels(list(columns), Path(path)) as panels:
        for name, axes in panels.items():
            lines = list(columns[name].items())[:_MOST_CLASSES]
            for index, (title, density) in enumerate(lines):
                if name in reports and not index:
                    _histogram(
                        axes, reports[name], density.edges, density.categories, "Reports", fill=True
                    )
                axes.stairs(
                    density.density,
                    density.edges,
                    color=f"C{index}",
                    lw=1.6,
                    label=title or "Reconstructed",
                )
            # A band may reach far above the lines, and would then flatten them.
            top = 2 * axes.get_ylim()[1]
            for index, (_, density) in enumerate(lines):
                if density.low is not None:
                    axes.stairs(
                        density.high,
                        density.edges,
                        baseline=density.low,
                        fill=True,
                        color=f"C{index}",
                        alpha=0.2 / len(lines),
                        label=None if index else f"{100 * density.confidence:g}% confidence band",
                    )
            axes.set_ylim(0, min(top, axes.get_ylim()[1]))


def plot_reports(
    columns: Mapping[str, tuple[Floats, Floats, Sequence[str] | None]], path: PathLike
) -> None:
    """Each column's true values, reports and categories. It is for the respondent's eyes."""
    with _panels(list(columns), Path(path)) as panels:
        for name, axes in panels.items():
            truth, reports, categories = columns[name]
            both = np.append(truth, reports)
            both = both[np.abs(both) <= LARGEST]
            edges = np.histogram_bin_edges(
                both, 50, tuple(np.quantile(both, [0.002, 0.998])) if len(both) else None
            )
            edges = np.arange(len(categories) + 1.0) if categories else edges
            _histogram(axes, reports, edges, categories, "Reports", fill=True)
            _histogram(axes, truth, edges, categories, "True values", color="C0", lw=1.6)


def _histogram(
    axes: Any,
    values: Floats,
    edges: Floats,
    categories: Sequence[str] | None,
    title: str,
    **style: Any,
) -> None:
    values = values[~np.isnan(values)]
    heights = np.histogram(values, edges)[0] / max(1, len(values)) / np.diff(edges)
    axes.stairs(heights, edges, label=title, **{"color": _GRAY} | style)
    if categories:
        axes.set_ylabel("Share")
        if len(categories) <= _MOST_LABELS:
            names = [name[:20] for name in categories]
            axes.set_xticks(
                edges[:-1] + 0.5, names, rotation=45, ha="right", rotation_mode="anchor"
            )


@contextmanager
def _panels(names: Sequence[str], path: Path) -> Iterator[dict[str, Any]]:
    check_plot_name(path)
    if len(names) > _MOST_PANELS:
        warn(f"The plot shows the first {_MOST_PANELS} columns only.")
    names = names[:_MOST_PANELS]
    across = min(3, len(names))
    down = -(-len(names) // across)
    # Between two dollar signs, users' text would be read as a formula.
    with matplotlib.rc_context(
        {"text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False}
    ):
        figure = Figure(figsize=(2.5 + 3.8 * across, 0.8 + 3 * down), layout="constrained")
        panels = {
            name: figure.add_subplot(down, across, number, xlabel=name[:60], ylabel="Density")
            for number, name in enumerate(names, 1)
        }
        for axes in panels.values():
            # More ticks would run into each other, with numbers as long as incomes.
            axes.locator_params(axis="x", nbins=5)
        yield panels
        drawn = {
            str(patch.get_label()): patch for axes in panels.values() for patch in axes.patches
        }
        shown = {
            title: patch
            for title, patch in drawn.items()
            if title and not title.startswith("_child")
        }
        figure.legend(
            shown.values(),
            [title[:30] for title in shown],
            loc="outside upper center",
            ncols=4,
            frameon=False,
        )
        check_not_key(path)
        with atomic_write(path) as stream:
            figure.savefig(stream, format=path.suffix[1:].lower(), dpi=110)
