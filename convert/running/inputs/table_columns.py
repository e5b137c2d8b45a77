"""A table's rows as samples: which columns belong to which of a model's inputs."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from convert.running.inputs.table_file import Row, Table, number_in
from convert.running.inputs.wanted import Wanted
from convert.text import counted
from registry import Array, ConversionError

Columns = dict[str, list[int]]  # for each input

_MOST_TITLE_ROWS = 10


def samples_in(
    table: Table, inputs: Sequence[Wanted], aliases: Mapping[str, str], note: Callable[[str], None]
) -> Iterator[tuple[str, Any]]:
    """One for each row, or for each group of rows where the model's batch is fixed."""
    inputs = [wanted for wanted in inputs if wanted.port.default is None]
    if not inputs:
        raise ConversionError(f"the model has no inputs for the columns of {str(table.path)!r}")
    table = _trimmed(table, note)
    named = _by_name(table, inputs, aliases)
    header, rows, columns = named or _by_position(table, inputs)
    if header and not named:
        note(f"the columns of {str(table.path)!r} are taken in their order, as the model has no names for them")
    if not rows:
        raise ConversionError(f"{str(table.path)!r} has a header and no rows")
    used = {column for own in columns.values() for column in own}
    if spare := [repr(name) for column, name in enumerate(header) if name.strip() and column not in used]:
        note(f"these columns of {str(table.path)!r} are not inputs of the model: {', '.join(spare)}")
    batch = max(map(_batch, inputs))
    for start in range(0, len(rows), batch):
        group = rows[start : start + batch]
        filled = group + group[-1:] * (batch - len(group))
        values = {x.port.name: _array(table, header, filled, columns[x.port.name], x) for x in inputs}
        yield f"{table.path}, line {group[0].line}", values


def _trimmed(table: Table, note: Callable[[str], None]) -> Table:
    """Without a title, and without the empty rows and unheaded empty columns that spreadsheets leave."""
    rows = [row for row in table.rows if any(map(str.strip, row.cells)) or len(row.cells) == 1]
    if count := len(table.rows) - len(rows):
        note(f"{str(table.path)!r} has {counted(count, 'row')} of empty cells, which is not taken for a sample")
    width = Counter(len(row.cells) for row in reversed(rows)).most_common(1)[0][0]
    while len(rows) > 1 and _is_title(rows[0], width) and rows[0].line <= _MOST_TITLE_ROWS:
        rows = rows[1:]
    for row in rows:
        if len(row.cells) < width or any(map(str.strip, row.cells[width:])):
            raise table.error(row, f"it has {counted(len(row.cells), 'cell')}, and most rows have {width}")
    return replace(table, rows=[Row(row.line, row.cells[:width]) for row in rows])


def _is_title(row: Row, width: int) -> bool:
    filled = [cell for cell in row.cells if cell.strip()]
    if row.cells[0].startswith("# ") and len(row.cells) != width:
        return True
    return len(filled) == 1 and number_in(filled[0]) is None and (len(row.cells) < width or width > 2)


def _plain(name: str) -> str:
    """Exporters replace the spaces and signs in a column's name."""
    return re.sub(r"[\W_]+", "", name).casefold()


def _by_name(
    table: Table, inputs: Sequence[Wanted], aliases: Mapping[str, str]
) -> tuple[list[str], list[Row], Columns] | None:
    """Matches columns by their headings, if each input is one column or the only input is a dictionary of them all."""
    first, *rows = table.rows
    if len(inputs) == 1 and inputs[0].port.dtype.names:
        return first.cells, rows, {inputs[0].port.name: [i for i, name in enumerate(first.cells) if name.strip()]}
    if any(_width(wanted) not in (1, None) for wanted in inputs):
        return None
    columns: Columns = {}
    for name in (wanted.port.name for wanted in inputs):
        names = {name, aliases.get(name, name)}
        exact = [i for i, cell in enumerate(first.cells) if cell.strip() in names]
        columns[name] = exact or [i for i, cell in enumerate(first.cells) if _plain(cell) in map(_plain, names)]
    if not any(columns.values()):
        return None
    for name, found in columns.items():
        if len(found) != 1:
            headings = ", ".join(map(repr, first.cells))
            raise table.error(first, f"the input {name!r} needs one column of that name, and they are {headings}")
    return first.cells, rows, columns


def _by_position(table: Table, inputs: Sequence[Wanted]) -> tuple[list[str], list[Row], Columns]:
    first = table.rows[0]
    everything = range(len(first.cells))
    widths = [_width(wanted) for wanted in inputs]
    if None in widths and len(inputs) > 1:
        name = inputs[widths.index(None)].port.name
        raise table.error(first, f"the input {name!r} has no fixed number of columns; give .npz files")
    has_header = _is_header(table, inputs)
    filled = [i for i in everything if any(row.cells[i].strip() for row in table.rows)]
    readings = [list(everything), filled]
    if has_header:  # a data frame's row numbers have no heading
        readings.append([i for i in everything if first.cells[i].strip()])
    total = sum(width or len(readings[-1]) for width in widths)
    chosen = next((reading for reading in readings if len(reading) == total), None)
    if chosen is None:
        names = ", ".join(repr(wanted.port.name) for wanted in inputs)
        raise table.error(
            first,
            f"it has {counted(len(filled), 'column')}, and the model takes {total} (for {names}); "
            f"keep only the model's features, in its order",
        )
    columns = {}
    start = 0
    for wanted, width in zip(inputs, widths, strict=True):
        end = start + (width or total)  # an input without a fixed width is the only one, and takes all
        columns[wanted.port.name] = chosen[start:end]
        start = end
    return (first.cells, table.rows[1:], columns) if has_header else ([], table.rows, columns)


def _is_header(table: Table, inputs: Sequence[Wanted]) -> bool:
    """A header has text above numbers, or only text where the model takes numbers, or numbers the columns."""
    first, *rest = table.rows
    texts = [i for i, cell in enumerate(first.cells) if number_in(cell) is None]
    filled = [cell.strip() for cell in first.cells if cell.strip()]
    if len(filled) > 2 and filled == [str(number) for number in range(len(filled))]:
        return True
    if all(wanted.port.dtype.kind != "O" for wanted in inputs):
        return len(texts) * 2 > len(filled)
    if all(wanted.port.dtype.kind == "O" for wanted in inputs):
        names = ", ".join(repr(wanted.port.name) for wanted in inputs)
        if all(_width(wanted) == 1 for wanted in inputs):
            raise table.error(
                first, f"it may be a header or a sample; head the columns with the inputs' names: {names}"
            )
        return not any(row.cells[i] == first.cells[i] for row in rest for i in texts)
    return len(texts) == len(filled)


def _has_batch(wanted: Wanted) -> bool:
    axes = wanted.space.axes
    return len(axes) > 1 or (len(axes) == 1 and axes[0].low != axes[0].high)


def _batch(wanted: Wanted) -> int:
    return wanted.space.axes[0].low if _has_batch(wanted) else 1


def _width(wanted: Wanted) -> int | None:
    """How many columns the input takes, if that is fixed."""
    axes = wanted.space.axes[1:] if _has_batch(wanted) else wanted.space.axes
    if not wanted.space.is_known or any(axis.low != axis.high for axis in axes):
        return None
    return math.prod(axis.low for axis in axes)


def _array(
    table: Table, header: list[str], rows: list[Row], columns: list[int], wanted: Wanted
) -> Array | dict[str, Any]:
    port, axes = wanted.port, wanted.space.axes
    if port.dtype.names:
        numbers = {header[column].strip(): table.number(rows[0], column) for column in columns}
        return {key: number for key, number in numbers.items() if not math.isnan(number)}
    if port.dtype.kind == "O":
        array = np.array([[row.cells[column].strip() for column in columns] for row in rows], object)
    else:
        array = np.array([[_number(table, row, column, wanted) for column in columns] for row in rows])
    if _width(wanted) is None:
        return array
    sizes = [axis.low for axis in axes]
    return array.reshape([-1, *sizes[1:]]) if _has_batch(wanted) else array[0].reshape(sizes)


def _number(table: Table, row: Row, column: int, wanted: Wanted) -> float | int:
    number = table.number(row, column)
    if math.isnan(number) and wanted.port.dtype.kind in "iub":
        raise table.error(row, f"column {column + 1} is empty, and {wanted.port.name!r} takes only whole numbers")
    return number
