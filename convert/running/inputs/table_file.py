"""A CSV file as spreadsheets save it: its rows of cells, and the numbers in them."""

import csv
import io
import json
import math
import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from registry import ConversionError

_SEPARATORS = "\t;|,"  # a comma last, as it may be a decimal sign between any of the others
_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?\s*')
_MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "none", "?"}
_TRUTHS = {"true": 1, "false": 0}
_PLAIN_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?|[+-]?inf(inity)?", re.ASCII)
# Where both signs occur, or one occurs twice, or spaces set the groups apart, the groups are thousands.
_GROUPED = re.compile(r"[+-]?\d{1,3}(?P<sign>[.,\s'\u2019])\d{3}((?P=sign)\d{3})*((?!(?P=sign))[.,]\d+)?")
_ONE_SIGN = re.compile(r"[+-]?\d+[.,]\d+")
_MAY_BE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")


@dataclass(frozen=True)
class Row:
    line: int
    cells: list[str]


@dataclass(frozen=True)
class Table:
    """Without empty lines. A row of empty cells stays, as all its values may be missing."""

    path: Path
    rows: list[Row]
    separator: str

    def error(self, row: Row, problem: str) -> ConversionError:
        return ConversionError(f"{str(self.path)!r}, line {row.line}: {problem}")

    def number(self, row: Row, column: int) -> float | int:
        """NaN for a missing value."""
        cell = row.cells[column]
        value = number_in(cell)
        if value is None:
            raise self.error(row, f"{cell!r} in column {column + 1} is not a plain number, such as -1234.5")
        sign = "," if "," in cell else "."
        if _MAY_BE_THOUSANDS.fullmatch(_cleaned(cell)) and not self._is_decimal_sign(sign):
            whole = re.sub("[.,]", "", cell.strip())
            raise self.error(
                row, f"{cell!r} may be {value} or {whole}; save the numbers with a decimal point and no other sign"
            )
        return value

    def _is_decimal_sign(self, sign: str) -> bool:
        if sign == ".":
            return "," not in self._certain_signs
        return self._certain_signs == {","}

    @cached_property
    def _certain_signs(self) -> set[str]:
        """The decimal signs of those numbers in which they cannot mark thousands."""
        cells = (_ungrouped(cell) for row in self.rows for cell in row.cells)
        certain = (cell for cell in cells if number_in(cell) is not None and not _MAY_BE_THOUSANDS.fullmatch(cell))
        return {sign for cell in certain for sign in ".," if sign in cell}


def _cleaned(cell: str) -> str:
    return cell.strip().replace("\N{MINUS SIGN}", "-")


def _ungrouped(cell: str) -> str:
    text = _cleaned(cell)
    grouped = _GROUPED.fullmatch(text)
    return text.replace(grouped["sign"], "") if grouped and not _ONE_SIGN.fullmatch(text) else text


def number_in(cell: str) -> float | int | None:
    """With a decimal point or a decimal comma. NaN for a missing value, and None for text."""
    text = _ungrouped(cell).lower().replace(",", ".")
    if text in _MISSING:
        return math.nan
    if not _PLAIN_NUMBER.fullmatch(text):
        return _TRUTHS.get(text)
    is_whole = text.lstrip("+-").isdigit() and len(text) < 20  # an int64, which a float would round
    return int(text) if is_whole else float(text)


def read_table(path: Path) -> Table:
    try:
        data = path.read_bytes()
        lines = io.StringIO(data.decode(json.detect_encoding(data)), newline=None).readlines()
    except OSError as error:
        raise ConversionError(f"{str(path)!r} cannot be read: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise ConversionError(f"{str(path)!r} is not UTF-8 text; save it as CSV UTF-8") from error
    separators = _SEPARATORS
    if lines and (declared := _SEPARATOR_LINE.fullmatch(lines[0])):
        separators = declared[1]
        lines[0] = ""  # the other lines keep their numbers
    try:
        tables = [Table(path, _rows(lines, separator), separator) for separator in separators]
    except csv.Error as error:
        raise ConversionError(f"{str(path)!r} is not a CSV file: {error}") from error
    table = max(tables, key=_rows_of_the_usual_width)
    if not any(cell.strip() for row in table.rows for cell in row.cells):
        raise ConversionError(f"{str(path)!r} has no rows")
    return table


def _rows(lines: list[str], separator: str) -> list[Row]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    return [Row(reader.line_num, cells) for cells in reader if lines[reader.line_num - 1].strip(" \n")]


def _rows_of_the_usual_width(table: Table) -> int:
    """The right separator cuts most rows into the same number of cells."""
    return max(Counter(len(row.cells) for row in table.rows if len(row.cells) > 1).values(), default=0)
