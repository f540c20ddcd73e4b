"""What a file cannot say about itself, and so the user may have to."""

import re
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self, TypeAlias, TypedDict

from veilml.core.errors import VeilError
from veilml.tables.parsing.text import quote

# A number, several, or text such as "2,3", "1-4" or "240-".
RowNumbers: TypeAlias = int | str | Iterable[int] | None
MAX_HEADER_ROWS = 10


class ReadOptions(TypedDict, total=False):
    """The keyword arguments of every function that reads a table. `read_table` describes them."""

    encoding: str
    separator: str | None
    decimal: str | None
    no_header: bool
    sheet: str | None
    all_rows: bool
    skip_rows: RowNumbers
    header_row: RowNumbers
    no_quotes: bool
    visible_only: bool


@dataclass(frozen=True)
class Dialect:
    """None means that the reader works it out."""

    encoding: str = "utf-8"
    separator: str | None = None
    decimal: str | None = None
    header: bool = True
    sheet: str | None = None
    # Whether the reader may judge rows by their values, to leave out a title, total or footnote.
    titles: bool = True
    keep_empty_rows: bool = False
    # Both count from 1, as messages and spreadsheets do.
    skip_rows: tuple[range, ...] = ()
    header_rows: range | None = None
    quotes: bool = True
    visible_only: bool = False
    # Under differential privacy, no row may decide how another is read.
    private: bool = False

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise VeilError(f"`decimal` must be . or , and not {quote(self.decimal or '')}.")
        if self.separator is not None and (len(self.separator) != 1 or self.separator in '"\r\n'):
            raise VeilError("`separator` must be one character, or the word tab.")
        if self.header_rows and not self.header:
            raise VeilError("Pass either `header_row` or `no_header=True`.")

    @classmethod
    def from_options(cls, options: ReadOptions) -> Self:
        if unknown := sorted(options.keys() - ReadOptions.__annotations__.keys()):
            raise TypeError(f"unexpected keyword argument {unknown[0]!r}")
        separator = options.get("separator")
        return cls(
            encoding=options.get("encoding", cls.encoding),
            separator="\t" if separator in ("tab", "\\t") else separator,
            decimal=options.get("decimal"),
            header=not options.get("no_header"),
            sheet=options.get("sheet"),
            titles=not options.get("all_rows"),
            keep_empty_rows=bool(options.get("all_rows")),
            skip_rows=_ranges("skip_rows", options.get("skip_rows")),
            header_rows=_header_rows(options.get("header_row")),
            quotes=not options.get("no_quotes"),
            visible_only=bool(options.get("visible_only")),
        )

    @property
    def compares_rows(self) -> bool:
        """Whether some rows may show how all are laid out. `all_rows=True` alone allows that."""
        return not self.private and (self.titles or self.keep_empty_rows)

    def skips(self, place: int) -> bool:
        return any(place in rows for rows in self.skip_rows)


def _ranges(argument: str, given: RowNumbers) -> tuple[range, ...]:
    if given is None:
        return ()
    is_list = isinstance(given, Iterable) and not isinstance(given, str)
    ranges = []
    texts = map(str, given) if is_list else [str(given)]  # type: ignore[arg-type]
    for part in (part for text in texts for part in text.split(",")):
        match = re.fullmatch(r"([1-9]\d{0,11})(-(\d{1,12})?)?", part.replace(" ", ""), re.ASCII)
        if match:
            first = int(match[1])
            last = int(match[3] or sys.maxsize - 1) if match[2] else first
        if not match or last < first:
            raise VeilError(
                f"`{argument}` takes row numbers from 1, such as 2 or 2,3 or 1-4, "
                f"not {quote(part)}."
            )
        ranges.append(range(first, last + 1))
    return tuple(ranges)


def _header_rows(given: RowNumbers) -> range | None:
    if not (ranges := _ranges("header_row", given)):
        return None
    rows = range(min(part.start for part in ranges), max(part.stop for part in ranges))
    if len(rows) > MAX_HEADER_ROWS or len(rows) != sum(map(len, ranges)):
        raise VeilError(f"`header_row` takes one row, or up to {MAX_HEADER_ROWS} adjacent ones.")
    return rows
