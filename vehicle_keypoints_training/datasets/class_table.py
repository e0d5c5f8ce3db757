"""A CSV file that gives each picture a class: in one column, or by a 1 in the class's column."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePath

from vehicle_keypoints.core.images import SUFFIXES
from vehicle_keypoints.core.text_files import MAX_LABEL_BYTES, read_text
from vehicle_keypoints_training.datasets.files import tidy

# What a column may be called, best first, in lower case and without spaces and punctuation.
_HEADINGS = {
    "picture": "image filename file path imagepath filepath imagename picture imageid name id",
    "category": "label class category classname labelname target type",
    "split": "split subset set",
    "group": "group drive lesionid patientid",
}
_MOST_TITLE_ROWS = 20
_Numbered = list[tuple[int, list[str]]]


@dataclass(frozen=True)
class Row:
    place: str
    picture: str
    categories: list[str]  # one, in a good row
    split: str
    group: str


def read_rows(path: Path) -> Iterator[Row]:
    """Raises ValueError or csv.Error for a file that is no such table."""
    heading, rows = _table(read_text(path, MAX_LABEL_BYTES))
    columns = _columns(heading)
    flags = {at: name for at, name in enumerate(heading) if name and at not in columns.values()}
    for number, cells in rows:
        if cells == heading:  # Two files were joined.
            continue
        cells = cells + [""] * (len(heading) - len(cells))
        named = {meaning: cells[at] for meaning, at in columns.items()}
        if "category" in named:
            categories = [named["category"]] * bool(named["category"])
        else:
            categories = [name for at, name in flags.items() if _is_set(cells[at])]
        split, group = named.get("split", ""), named.get("group", "")
        yield Row(f"{path}:{number}", named["picture"], categories, split, group)


def _table(text: str) -> tuple[list[str], _Numbered]:
    """The separator is the one under which a heading appears."""
    readings = [_cells(text, separator) for separator in ",;\t|"]
    for rows in readings:
        for at, (_, cells) in enumerate(rows[:_MOST_TITLE_ROWS]):
            if "picture" in _columns(cells) and sum(map(bool, cells)) > 1:
                return cells, rows[at + 1 :]
    for rows in readings:
        first = rows[0][1] if rows else []
        if sum(map(bool, first)) == 2 and PurePath(first[0]).suffix.lower() in SUFFIXES:
            return ["image", "label"], rows
    raise ValueError("it needs a row that names its columns, such as image,label")


def _cells(text: str, separator: str) -> _Numbered:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=separator != "\t")
    rows = [(reader.line_num, [tidy(cell.strip("\x1a")) for cell in cells]) for cells in reader]
    return [(number, cells) for number, cells in rows if any(cells) and cells[0][:2] != "# "]


def _columns(heading: Sequence[str]) -> dict[str, int]:
    keys = [re.sub(r"[\W_]", "", cell.lower()) for cell in heading]
    return {
        meaning: found[0]
        for meaning, names in _HEADINGS.items()
        if (found := [keys.index(name) for name in names.split() if name in keys])
    }


def _is_set(cell: str) -> bool:
    return bool(re.fullmatch(r"\+?1([.,]0*)?(e[+-]?0+)?|true|yes", cell, re.IGNORECASE))
