"""Reading a sheet of an Excel or OpenDocument workbook."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import python_calamine as calamine

from veilml.core.errors import VeilError, check_limit, warn
from veilml.tables.grid import HEAD_ROWS, Layout, table_from_rows
from veilml.tables.table import MAX_CELLS, Table, spell
from veilml.tables.text import fold_name, quote, quote_some


def read_workbook(path: Path, wanted: str | None, decimal: str | None, layout: Layout) -> Table:
    try:
        with calamine.CalamineWorkbook.from_path(path) as book:
            names = book.sheet_names
            if wanted is not None and wanted not in names:
                raise VeilError(f"{path} has no sheet {quote(wanted)}. It has {quote_some(names)}.")
            sheet = book.get_sheet_by_name(wanted or _likeliest(book, layout))
            cells = sheet.height * sheet.width
            check_limit(f"cells in {path}", cells, MAX_CELLS, "Use fewer rows.")
            grid = _unmerged(sheet)
    except calamine.CalamineError as error:
        raise VeilError(f"Cannot read {path} as a workbook: {error}.") from None
    if wanted is None and len(names) > 1:
        read = f"{quote(sheet.name)} is read"
        warn(f"{path} has {len(names)} sheets, and {read}. --sheet picks another.")
    # Number cells are spelled with the mark that text cells are then read by.
    fractions = any(isinstance(cell, float) and cell % 1 for row in grid for cell in row)
    decimal = decimal or ("." if fractions else None)

    def text(cell: object) -> str:
        return spell(cell).replace(".", decimal or ".") if isinstance(cell, float) else spell(cell)

    rows = enumerate((list(map(text, row)) for row in grid), (sheet.start or (0, 0))[0] + 1)
    name = f"{path} (sheet {quote(sheet.name)})" if len(names) > 1 else str(path)
    return replace(table_from_rows(name, rows, "row", layout), decimal=decimal)


def _likeliest(book: calamine.CalamineWorkbook, layout: Layout) -> str:
    """A cover may come first, or a code book that lists the columns one below the other."""
    wanted, visible = set(map(fold_name, layout.expect)), calamine.SheetVisibleEnum.Visible
    names = [own.name for own in book.sheets_metadata if own.visible == visible] or book.sheet_names

    def fit(name: str) -> tuple[int, bool]:
        fits = [(0, False)]
        for at, row in enumerate(book.get_sheet_by_name(name).to_python(nrows=HEAD_ROWS)):
            found = wanted.intersection(fold_name(cell) for cell in row if isinstance(cell, str))
            if found:
                fits.append((len(found), at == 0 or sum(cell != "" for cell in row) > 3))
        return max(fits)

    return max(names, key=fit) if wanted and len(names) > 1 else names[0]


def _unmerged(sheet: calamine.CalamineSheet) -> list[list[Any]]:
    """A cell that is merged down one column holds for each of its rows."""
    grid, (top, left) = sheet.to_python(), sheet.start or (0, 0)
    for (first, column), (last, end) in sheet.merged_cell_ranges or ():
        if column == end and 0 <= first - top < len(grid) and 0 <= column - left < len(grid[0]):
            for row in grid[first - top + 1 : last - top + 1]:
                row[column - left] = grid[first - top][column - left]
    return grid
