"""Labels from lines of text, which may be a table of ids and names."""

import csv
import re
from collections.abc import Sequence
from itertools import dropwhile

Rows = list[list[str]]

_SEPARATORS = "\t;,|"
_ID_HEADINGS = {"", "#", "id", "idx", "index", "no", "number", "classid", "classindex", "labelid", "categoryid"}
# The first of these sets that one column matches decides, as a table may have both a "label" and a "name".
_NAME_HEADINGS = (
    {"displayname", "classname", "labelname", "categoryname", "signname"},
    {"name", "names"},
    {"label", "labels", "class", "classes", "category"},
)
# "0 cat", "0: cat", "1. cat" and "cat 0". A line like these may just as well be one label, such as "1 euro".
_ID_THEN_NAME = re.compile(r"(?P<id>\d+)(?:\s*[:=]\s*|[.)]?\s+(?:-\s+)?)(?P<name>\S.*)")
_NAME_THEN_ID = re.compile(r"(?P<name>.*?\S)(?:\s*[:=]\s*|\s+)(?P<id>\d+)")
_WAY_OUT = "write the labels as a JSON list"


def labels_in_lines(lines: list[str], is_table: bool) -> list[str]:
    """`is_table` says that the file's extension promises one. Raises ValueError where there are two readings."""
    filled = [line for line in lines if line.strip()]
    for separator in _SEPARATORS:
        if any(separator in line for line in filled):
            labels = _from_table(_rows(filled, separator), separator, is_table)
            if labels is not None:
                return labels
    labels = _from_numbered([line.strip() for line in filled])
    if labels is not None:
        return labels
    labels = [line.strip() for line in lines]
    if "" in labels:
        raise ValueError(f"line {labels.index('') + 1} is blank; remove it, or give that class a name")
    return _from_one_column(labels) if is_table else labels


def in_order_of_ids(ids: Sequence[int], names: Sequence[str]) -> list[str]:
    """Ids count from 0 or from 1. A model that has a class 0 as well is then refused for its number of scores."""
    by_id: dict[int, str] = {}
    for number, name in zip(ids, names, strict=True):
        if number in by_id:
            raise ValueError(f"the id {number} has two labels, {by_id[number]!r} and {name!r}")
        by_id[number] = name
    expected = range(len(by_id)) if 0 in by_id else range(1, len(by_id) + 1)
    if missing := [number for number in expected if number not in by_id]:
        raise ValueError(f"the id {missing[0]} has no label")
    return [by_id[number] for number in expected]


def _rows(lines: list[str], separator: str) -> Rows:
    """Without the empty rows and columns that spreadsheets leave."""
    reader = csv.reader((f"{line}\n" for line in lines), delimiter=separator)
    try:
        rows = [row for row in reader if any(cell.strip() for cell in row)]
    except csv.Error as error:
        raise ValueError(str(error)) from error
    used = sorted({position for row in rows for position, cell in enumerate(row) if cell.strip()})
    if len(used) == 1 and all(_is_id(row[0]) for row in rows):  # it is the names that are missing
        return rows
    return [[row[position] for position in used if position < len(row)] for row in rows]


def _from_table(rows: Rows, separator: str, is_table: bool) -> list[str] | None:
    """None where the lines are not a table with this separator."""
    if len(rows) == 1 and len(rows[0]) > 1:
        return [_name(cell) for cell in rows[0]]
    header, body = _split_header(list(dropwhile(lambda row: row[0].startswith("# "), rows)))
    split_rows = [row for row in body if len(row) > 1]
    if len(split_rows) <= len(body) / 2:
        return None
    width = max(map(len, body))
    is_even = all(len(row) == width for row in body)
    if header and is_even and len(header) == width:
        return _from_headed(header, body)
    if header and len(header) != 2:
        return None
    if width > 2 and (header or not is_even or _reads_as_prose(body, separator)):
        body = _with_names_rejoined(body, separator)
        is_even = all(len(row) == 2 for row in body)
    if is_even and (labels := _from_unheaded(body)) is not None:
        return labels
    _check_no_table_is_missed(body, separator, is_table and is_even)
    return None


def _split_header(rows: Rows) -> tuple[list[str], Rows]:
    """A header has known headings, or stands above a column of ids. Rows above it are a title."""
    for position, row in enumerate(rows[:5]):
        below = rows[position + 1 :]
        if len(row) < 2 or not below:
            continue
        if any(map(_is_id, row)):
            break
        if any(map(_heads_names, row)) or _id_columns(below):
            return row, below
    return [], rows


def _heading(cell: str) -> str:
    return re.sub(r"[\s_-]", "", cell).lower()


def _heads_names(cell: str) -> bool:
    return any(_heading(cell) in known for known in _NAME_HEADINGS)


def _from_headed(header: list[str], body: Rows) -> list[str]:
    """The labels of a table with a header, whose headings help to choose the columns of ids and of names."""
    headings = [_heading(cell) for cell in header]
    numeric = _id_columns(body)
    ids = [column for column in numeric if headings[column] in _ID_HEADINGS] or numeric
    if len(ids) > 1:  # a data frame's own row numbers have no heading
        ids = [column for column in ids if headings[column]] or ids
    names = [column for column in range(len(header)) if column not in ids]
    for known in _NAME_HEADINGS:
        if named := [column for column in names if headings[column] in known]:
            names = named
            break
    declares_ids = [column for column, heading in enumerate(headings) if heading and heading in _ID_HEADINGS]
    if not ids and declares_ids and any(_is_id(row[declares_ids[0]]) for row in body):
        misfit = next(row for row in body if not _is_id(row[declares_ids[0]]))
        raise ValueError(f"the row {misfit!r} has no id")
    # Numbers under another heading, such as counts, are ids only if they number the rows.
    if not declares_ids and any(_heads_names(header[column]) for column in names):
        ids = [column for column in ids if _numbers_the_rows(body, column) or headings[column].endswith("id")]
    return _one_reading(body, ids or [None], names or ids)


def _from_unheaded(body: Rows) -> list[str] | None:
    numeric = _id_columns(body)
    if not numeric:
        return None
    ids = [column for column in numeric if _numbers_the_rows(body, column)] or numeric[:1]
    columns = range(len(body[0]))
    names = [column for column in columns if column not in numeric]
    return _one_reading(body, ids, names or columns)


def _one_reading(body: Rows, id_columns: Sequence[int | None], name_columns: Sequence[int]) -> list[str]:
    """The labels, if every choice of columns gives the same ones. An id column of None means the order of the rows."""
    readings: list[list[str]] = []
    for ids in id_columns:
        for column in name_columns:
            if column == ids:
                continue
            names = [_name(row[column]) for row in body]
            labels = names if ids is None else in_order_of_ids([_id(row[ids]) for row in body], names)
            if labels not in readings:
                readings.append(labels)
    if not readings:
        raise ValueError("the table has ids, and no column of names")
    if len(readings) > 1:
        raise _ambiguous(readings[0], readings[1], f"keep one column of ids and one of names, or {_WAY_OUT}")
    if "" in readings[0]:
        raise ValueError(f"the name of class {readings[0].index('')} is blank")
    return readings[0]


def _reads_as_prose(body: Rows, separator: str) -> bool:
    """Whether the last separator of each row is a comma in a name, as in "tench, Tinca tinca"."""
    if separator != ",":
        return False
    if all(_is_id(row[0]) for row in body):
        return all(row[-1].startswith(" ") and not row[1].startswith(" ") for row in body)
    return all(row[1].startswith(" ") for row in body)


def _with_names_rejoined(body: Rows, separator: str) -> Rows:
    """Beside an id, a name with no quotes around it may hold the separator."""
    if all(_is_id(row[0]) for row in body):
        return [[row[0], separator.join(row[1:])] for row in body]
    if all(_is_id(row[-1]) for row in body):
        return [[separator.join(row[:-1]), row[-1]] for row in body]
    return body


def _check_no_table_is_missed(body: Rows, separator: str, is_even_table: bool) -> None:
    """Raises for lines that look too much like a table to be taken as one label each."""
    for end in (0, -1):
        misfits = [row for row in body if len(row) < 2 or not _is_id(row[end])]
        if misfits and len(misfits) * 2 < len(body):
            raise ValueError(f"most lines have an id and a name, and {separator.join(misfits[0])!r} does not")
    if is_even_table and not _reads_as_prose(body, separator):
        whole_lines = [separator.join(row) for row in body]
        first_cells = [row[0] for row in body]
        raise _ambiguous(whole_lines, first_cells, f"head the column of names with 'name', or {_WAY_OUT}")


def _from_numbered(lines: list[str]) -> list[str] | None:
    """The labels of lines such as "0 cat" or "cat 0". None where the numbers are not ids."""
    for pattern in (_ID_THEN_NAME, _NAME_THEN_ID):
        labels = _from_pattern(lines, pattern)
        if labels is not None:
            return labels
    return None


def _from_pattern(lines: list[str], pattern: re.Pattern[str]) -> list[str] | None:
    if not lines:
        return None
    first_words = re.split(r"[\s:=]", lines[0])
    has_header = any(map(_heads_names, first_words)) and not pattern.fullmatch(lines[0])
    body = lines[1:] if has_header else lines
    matches = [match for line in body if (match := pattern.fullmatch(line))]
    if len(body) < 2 or len(matches) < len(body):
        return None
    ids = [int(match["id"]) for match in matches]
    names = [_name(match["name"]) for match in matches]
    names_differ = len(set(names)) > 0.9 * len(names)  # not all need to: ImageNet has two cranes
    if min(ids) > 1 or not names_differ:  # the numbers belong to the names, as in "1 star", "2 stars", "3 stars"
        return None
    if min(ids) == 1 and not has_header:
        raise _ambiguous(lines, names, f"put a comma or a tab between id and name, or {_WAY_OUT}")
    return in_order_of_ids(ids, names)


def _from_one_column(lines: list[str]) -> list[str]:
    cells = [_name(line.rstrip(_SEPARATORS)) for line in lines]
    has_header = bool(cells) and _heads_names(cells[0])
    return cells[1:] if has_header else cells


def _id_columns(rows: Rows) -> list[int]:
    return [column for column in range(min(map(len, rows))) if all(_is_id(row[column]) for row in rows)]


def _numbers_the_rows(rows: Rows, column: int) -> bool:
    ids = sorted(_id(row[column]) for row in rows)
    return ids[0] <= 1 and ids == list(range(ids[0], ids[0] + len(ids)))


def _is_id(cell: str) -> bool:
    return re.fullmatch(r"\d+(\.0+)?", _name(cell)) is not None


def _id(cell: str) -> int:
    return int(_name(cell).partition(".")[0])


def _name(cell: str) -> str:
    """The cell without spaces or quotes around it. The csv module leaves the quotes that follow a space."""
    cell = cell.strip()
    is_quoted = len(cell) > 1 and cell[0] == cell[-1] and cell[0] in "\"'"
    return cell[1:-1].replace('""', '"') if is_quoted else cell


def _ambiguous(one: Sequence[str], other: Sequence[str], way_out: str) -> ValueError:
    return ValueError(f"they could be {_preview(one)} or {_preview(other)}; {way_out}")


def _preview(labels: Sequence[str]) -> str:
    shown = ", ".join(map(repr, labels[:3]))
    return f"[{shown}, ...]" if len(labels) > 3 else f"[{shown}]"
