import warnings
from pathlib import Path

import pytest

import veilml


@pytest.fixture
def read(folder):
    """Reads text in which ` / ` separates lines, and gives the frame and the notes."""

    def read(text, name="table.csv", **options):
        if text is not None:
            Path(name).write_bytes(text.replace(" / ", "\n").encode())
        with warnings.catch_warnings(record=True) as notes:
            warnings.simplefilter("always")
            frame = veilml.read_table(name, **options)
        return frame, " ".join(str(note.message) for note in notes)

    return read
