"""Columns of numbers from large delimited files, read a block at a time."""

import io
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import islice

import numpy as np
import pandas as pd

from kinelm.errors import KineLMError
from kinelm.io.table import Layout, open_text, split

#: Turns a column of text, in which NaN is an empty cell, into numbers. NaN marks text that it cannot read.
Converter = Callable[[pd.Series], pd.Series]

_BLOCK_CHARACTERS = 1 << 22
# A blank line or a comment, but not a spreadsheet's error value such as #REF!.
_SKIPPED = re.compile(r"\s*(?:$|#(?![A-Z/0]+[!?]|N/A))")
_EMPTY = ["", "-", "nan", "NaN", "NAN", "-nan", "NA", "N/A", "n/a", "#N/A", "null", "NULL", "None", "none"]


def read_numbers(
    layout: Layout, columns: Sequence[int], most_rows: int, converters: Mapping[int, Converter] | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Line numbers (rows,) and float64 values (rows, columns), with NaN for an empty cell.

    Decimal commas are read. Rows that start with # and rows without a value in these columns are left out.
    """
    _check_size(layout, most_rows)
    numbers, values = [], []
    for lines, block in number_blocks(layout, columns, converters):
        numbers.append(lines)
        values.append(block)
    if not sum(map(len, numbers)):
        raise KineLMError(f"{layout.path}: has no rows of data after line {layout.skip}.")
    return np.concatenate(numbers), np.concatenate(values)


def number_blocks(
    layout: Layout, columns: Sequence[int], converters: Mapping[int, Converter] | None = None
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """What `read_numbers` returns, a few megabytes of the file at a time."""
    start = layout.skip + 1
    with open_text(layout.path) as file:
        for _ in islice(file, layout.skip):
            pass
        while lines := file.readlines(_BLOCK_CHARACTERS):
            rows = {start + n: line for n, line in enumerate(lines) if not _SKIPPED.match(line)}
            start += len(lines)
            if rows:
                _check_widths(layout, rows)
                values = _parse(layout, rows, list(columns), converters or {})
                filled = ~np.isnan(values).all(1)
                yield np.fromiter(rows, np.int64)[filled], values[filled]


def _check_size(layout: Layout, most_rows: int) -> None:
    if layout.path.stat().st_size < 8 * most_rows and layout.path.suffix.lower() != ".gz":
        return
    count = -layout.skip
    with open_text(layout.path) as file:
        while block := file.read(_BLOCK_CHARACTERS):
            if (count := count + block.count("\n")) > most_rows:
                raise KineLMError(
                    f"{layout.path}: has over {most_rows:,} rows, which is the limit. Split it."
                )


def _check_widths(layout: Layout, rows: dict[int, str]) -> None:
    """Cut off extra cells that are empty. Refuse other extra cells, and a last row that stops early."""
    width, separator = len(layout.names), layout.separator
    for number, line in rows.items():
        count = len(line.split()) if separator == " " else line.count(separator) + 1
        if count > width and len(cells := split(line, separator)) > width:
            if any(cell.strip() for cell in cells[width:]):
                raise KineLMError(
                    f"{layout.path}, line {number}: has {len(cells)} cells, and line {max(layout.skip, 1)} "
                    f"has {width}. With decimal commas, separate the cells by semicolons."
                )
            rows[number] = line.rstrip().rstrip(separator) + "\n"
        elif count < width and not line.endswith("\n") and any(layout.names[count:]):
            raise KineLMError(
                f"{layout.path}, line {number}: ends after {count} of {width} cells, so the file was cut "
                "short. Delete that line or export again."
            )


def _parse(
    layout: Layout, rows: dict[int, str], columns: list[int], converters: Mapping[int, Converter]
) -> np.ndarray:
    # A full first row fixes the table's width, however short the others are.
    text = layout.separator.join("0" * len(layout.names)) + "\n" + "".join(rows.values())

    def read(dtype: type, decimal: str = ".") -> pd.DataFrame:
        table = pd.read_csv(
            io.BytesIO(text.encode()),
            sep=r"\s+" if layout.separator == " " else layout.separator,
            header=None,
            usecols=set(columns),
            dtype={column: str if column in converters else dtype for column in columns},
            decimal=decimal,
            na_values=_EMPTY,
            keep_default_na=False,
            skipinitialspace=True,
            skip_blank_lines=False,
        )
        if len(table) != len(rows) + 1:
            raise pd.errors.ParserError
        return table.iloc[1:].set_axis(list(rows))

    try:
        table = read(float, "," if layout.separator != "," and re.search(r"\d,\d", text) else ".")
    except ValueError:
        try:
            table = read(str)
        except pd.errors.ParserError as error:
            line = next((number for number, row in rows.items() if row.count('"') % 2), min(rows))
            raise KineLMError(f"{layout.path}, line {line}: has a quote that is not closed.") from error
        _check_marks(layout, table.drop(columns=list(converters)))
    for column, cells in table.items():
        if cells.dtype != float:
            cells = cells.str.strip().replace(_EMPTY, np.nan)
            table[column] = converters.get(column, to_numbers)(cells).astype(float)
        if (bad := cells.notna() & ~np.isfinite(table[column])).any():
            raise KineLMError(
                f"{_place(layout, bad.idxmax(), column)}: {str(cells[bad.idxmax()])[:40]!r} is not a finite "
                "number. Correct it, or leave the cell empty."
            )
    return table[columns].to_numpy(float)


def to_numbers(cells: pd.Series) -> pd.Series:
    """The converter of ordinary numbers."""
    return pd.to_numeric(cells.str.replace(",", ".").str.replace("\N{MINUS SIGN}", "-"), errors="coerce")


def _check_marks(layout: Layout, table: pd.DataFrame) -> None:
    """A comma among numbers with decimal points may mark thousands, so it cannot be read."""
    cells = table.stack().dropna()
    commas = cells[cells.str.contains(r"\d,\d")]
    if len(commas) and cells.str.contains(".", regex=False).any():
        raise KineLMError(
            f"{_place(layout, *commas.index[0])}: {commas.iloc[0][:40]!r} has a comma, in a file that also "
            "has decimal points. Use one decimal mark, and no mark for thousands."
        )


def _place(layout: Layout, line: int, column: int) -> str:
    return f"{layout.path}, line {line}, column {layout.names[column] or column + 1}"
