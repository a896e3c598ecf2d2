"""Delimited text as people save it: any usual separator, a byte-order mark, title rows, empty rows."""

import csv
import gzip
import re
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from kinelm.errors import KineLMError

if TYPE_CHECKING:
    from _csv import Reader

    import pandas as pd

#: A space stands for any run of spaces.
SEPARATORS = (",", ";", "\t", "|", " ")
#: The header must be within this many lines of the start.
HEADER_LINES = 200
_PREVIEW_CHARACTERS = 1 << 19


@dataclass(frozen=True)
class Layout:
    """Where the cells of a file are.

    Attributes:
        names: Normalised column names. A column without a name is "".
        skip: Lines before the first row of data.
    """

    path: Path
    separator: str
    names: list[str]
    skip: int

    def index(self, name: str) -> int:
        """The place of the only column with this name."""
        if self.names.count(name) > 1:
            raise KineLMError(f"{self.path}, line {self.skip}: two columns are named {name!r}. Rename one.")
        return self.names.index(name)


def normalise(name: str) -> str:
    """A column name in lower case, with one underscore for each run of spaces or punctuation."""
    return re.sub(r"[\W_]+", "_", name.lower()).strip("_")


@contextmanager
def open_text(path: Path) -> Iterator[TextIO]:
    """Open UTF-8 text, compressed if it is named *.gz. Failures to open or decode it become messages."""
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding="utf-8-sig") as file:
            yield file
    except OSError as error:
        raise KineLMError(f"{path}: cannot be read ({error.strerror or error}).") from error
    except (EOFError, zlib.error) as error:
        raise KineLMError(f"{path}: is cut short or damaged ({error}).") from error
    except UnicodeDecodeError as error:
        raise KineLMError(f"{path}: is not UTF-8 text. If it is a table, save it as CSV UTF-8.") from error


def preview(path: Path) -> list[str]:
    """The first lines of a file."""
    with open_text(path) as file:
        text = file.read(_PREVIEW_CHARACTERS)
    if not text.strip():
        raise KineLMError(f"{path}: is empty.")
    return text.split("\n")[:HEADER_LINES]


def split(line: str, separator: str) -> list[str]:
    """The cells of one line."""
    try:
        return next(_cells([line], separator, strict=False), [])
    except csv.Error:
        return []


def find_layout(path: Path, score: Callable[[list[str]], float]) -> Layout:
    """Take as header the first line, under any separator, whose normalised cells score highest."""
    lines = preview(path)
    candidates = (
        Layout(path, separator, [normalise(cell) for cell in split(line, separator)], number)
        for number, line in enumerate(lines, 1)
        for separator in SEPARATORS
        if line.strip() and (separator == "," or separator in line)
    )
    return max(candidates, key=lambda layout: score(layout.names))


def read_table(
    path: str | Path, expected: Iterable[str] = (), required: Sequence[str] = ()
) -> "pd.DataFrame":
    """Read a table of stripped strings, with "" for an empty cell and line numbers as the index.

    Column names are normalised: "Start (s)" becomes "start_s". Columns without a name are left out.

    Args:
        expected: Names that the header may have. The line with the most of these and of `required` is the
            header. Without either, it is the first line that is about as full as the usual row.
        required: Names that the header must have.
    """
    import pandas as pd

    path, known = Path(path), {*expected, *required}
    layout = find_layout(path, lambda names: len(known.intersection(names)))
    if not known.intersection(layout.names):
        layout = _layout_by_shape(path)
    if missing := [name for name in required if name not in layout.names]:
        found = ", ".join(filter(None, layout.names))[:200]
        raise KineLMError(f"{path}, line {layout.skip}: needs a column {missing[0]!r}, and has: {found}.")
    places = {name: layout.index(name) for name in layout.names if name}
    rows = {line: [cells[place] for place in places.values()] for line, cells in _rows(layout)}
    return pd.DataFrame(list(rows.values()), pd.Index(list(rows), name="line"), list(places), dtype=str)


def _layout_by_shape(path: Path) -> Layout:
    lines = [line for line in preview(path) if line.strip()]

    def usual_width(separator: str) -> tuple[int, int]:
        widths = Counter(len(split(line, separator)) for line in lines)
        return max(((count, width) for width, count in widths.items() if width > 1), default=(0, 1))

    separator = max(SEPARATORS[:-1], key=usual_width)
    rows = [[normalise(cell) for cell in split(line, separator)] for line in preview(path)]
    filled = [sum(map(bool, row)) for row in rows]
    enough = min(max(filled), usual_width(separator)[1] // 2 + 1)
    header = next(number for number, count in enumerate(filled) if count >= enough)
    return Layout(path, separator, rows[header], header + 1)


def _cells(lines: Iterable[str], separator: str, strict: bool) -> "Reader":
    if separator == " ":
        lines = (line.lstrip("#").strip() + "\n" for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _rows(layout: Layout) -> Iterator[tuple[int, list[str]]]:
    """Each row that is not empty, as wide as the header, with the line on which it starts."""
    width, line = len(layout.names), layout.skip + 1
    with open_text(layout.path) as file:
        reader = _cells(islice(file, layout.skip, None), layout.separator, strict=True)
        try:
            for row in reader:
                cells = [cell.strip() for cell in row]
                if any(cells[width:]):
                    raise KineLMError(
                        f"{layout.path}, line {line}: has {len(cells)} cells under {width} column names. "
                        f"Put quotes around text that holds {layout.separator!r}."
                    )
                if any(cells):
                    yield line, cells + [""] * (width - len(cells))
                line = layout.skip + reader.line_num + 1
        except csv.Error as error:
            raise KineLMError(f"{layout.path}, line {line}: {error}. Check its quotes.") from error
