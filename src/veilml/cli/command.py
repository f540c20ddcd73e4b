"""What all commands share: option groups, notes, progress bars and one-line errors."""

import inspect
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import fields, is_dataclass
from functools import wraps
from typing import Any

import typer

from veilml.cli.output import note
from veilml.core import progress
from veilml.core.errors import VeilError, VeilWarning


def as_command(function: Callable[..., None]) -> Callable[..., None]:
    """A parameter whose type is a dataclass becomes one option for each of its fields."""
    groups: dict[str, Any] = {}
    flat: list[inspect.Parameter] = []
    for parameter in inspect.signature(function).parameters.values():
        if is_dataclass(parameter.annotation):
            groups[parameter.name] = parameter.annotation
            flat += inspect.signature(groups[parameter.name]).parameters.values()
        else:
            flat.append(parameter)

    @wraps(function)
    def command(**given: Any) -> None:
        with _one_line_errors(), _notes(), _progress_bars():
            for name, group in groups.items():
                given[name] = group(
                    **{field.name: given.pop(field.name) for field in fields(group)}
                )
            function(**given)

    keywords = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in flat]
    command.__signature__ = inspect.Signature(keywords)  # type: ignore[attr-defined]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in flat}
    return command


@contextmanager
def _one_line_errors() -> Iterator[None]:
    try:
        yield
        return
    except BrokenPipeError:
        raise  # The reader has gone, as `head` does; Typer ends quietly.
    except VeilError as error:
        message = str(error)
    except OSError as error:
        message = f"{error.filename}: {error.strerror}." if error.filename else f"{error}."
    except UnicodeEncodeError:
        message = "This terminal cannot show some of the text. Set PYTHONUTF8=1, or pass --json."
    except MemoryError:
        message = "This machine ran out of memory. Use fewer rows, or a lower --memory-mb."
    note(message, "Error")
    raise typer.Exit(1)


@contextmanager
def _notes() -> Iterator[None]:
    """Warnings wait for the end, so that a failure is one line."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", VeilWarning)
        yield
    for message in dict.fromkeys(str(warning.message) for warning in caught):
        note(message)


@contextmanager
def _progress_bars() -> Iterator[None]:
    if not sys.stderr.isatty():
        yield
        return
    from rich import progress as bars
    from rich.console import Console

    display = bars.Progress(
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.TaskProgressColumn(),
        bars.TimeElapsedColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    )
    task, current = display.add_task(""), ""

    def listen(stage: str, done: int, total: int) -> None:
        nonlocal current
        if stage != current:
            current = stage
            display.reset(task, description=stage)
        display.update(task, completed=done, total=total or None)
        # The bar is gone whenever no stage runs, so results never print across it.
        if total and done >= total:
            display.stop()
        else:
            display.start()

    try:
        with progress.listening(listen):
            yield
    finally:
        display.stop()
