"""Holds pictures out for validation, keeping each drive or video on one side."""

import re
import zlib
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

from vehicle_keypoints.core.images import natural_order
from vehicle_keypoints_training.datasets.records import Labels, Picture

_NUMBER = re.compile(r"(\d{10}[._]\d+|\d+)")  # Ten digits and a fraction are one time stamp.
_ROBOFLOW_SUFFIX = re.compile(r"_\w{3,4}\.rf\.\w+$")
_MOST_SHARE = 0.5


def split(labels: Labels, fraction: float) -> tuple[list[Picture], list[Picture]]:
    """Training and validation. What the user should know of it is added to the notes."""
    pictures = labels.pictures
    is_held = [bool(picture.is_validation) for picture in pictures]
    if all(is_held) or not any(is_held):
        is_held = [False] * len(pictures)
        if fraction and len(pictures) > 1:
            is_held = _hold_out(pictures, fraction, labels.notes)
    pairs = list(zip(pictures, is_held, strict=True))
    return [each for each, held in pairs if not held], [each for each, held in pairs if held]


def groups_of(pictures: Sequence[Picture]) -> list[str]:
    """The dataset's own groups; failing that folders, and in a single folder runs of names."""
    paths = [_path(picture) for picture in pictures if not picture.group]
    has_folders = len({path.parent for path in paths}) > 1
    # Not the whole path, or the split would change when the dataset is moved.
    depth = 0
    while has_folders and len({path.parent.parts[: depth + 1] for path in paths}) == 1:
        depth += 1
    folders = ["/".join(path.parent.parts[depth:]) for path in paths]
    inferred = iter(folders if has_folders else _runs([path.stem for path in paths]))
    return [picture.group or next(inferred) for picture in pictures]


def _runs(stems: list[str]) -> list[str]:
    """Among names of one pattern, the number that varies most counts frames."""
    stems = [_ROBOFLOW_SUFFIX.sub("", stem) for stem in stems]
    parts = [_NUMBER.split(stem) for stem in stems]
    alike = defaultdict(list)
    for each in parts:
        alike[tuple(each[::2])].append(each[1::2])
    counters = {}
    for pattern, rows in alike.items():
        variety = [(len(set(column)), at) for at, column in enumerate(zip(*rows, strict=True))]
        counters[pattern] = 2 * max(variety)[1] + 1 if variety else 1
    runs = ["".join(each[: counters[tuple(each[::2])]]) + "#" for each in parts]
    sizes = Counter(runs)
    return [run if sizes[run] > 1 else stem for run, stem in zip(runs, stems, strict=True)]


def _hold_out(pictures: Sequence[Picture], fraction: float, notes: list[str]) -> list[bool]:
    groups, counted = groups_of(pictures), _worth_scoring(pictures)
    sizes = Counter(groups[index] for index in counted)
    least, most = fraction / 3 * len(counted), max(_MOST_SHARE, fraction) * len(counted)

    # By a hash first, so that a picture keeps its side as the dataset grows.
    held = {group for group in groups if _draw(group) < fraction}
    if not least <= sum(sizes[group] for group in held) <= most:
        held, total = set(), 0
        for group in sorted(sizes, key=lambda each: (sizes[each], _draw(each))):
            if total < fraction * len(counted) and total + sizes[group] <= most:
                held, total = held | {group}, total + sizes[group]
    if sum(sizes[group] for group in held) >= least:
        return [group in held for group in groups]

    largest = sizes.most_common(1)[0][0]
    members = [index for index, group in enumerate(groups) if group == largest]
    if isinstance(pictures[0].source, Path):  # A video's frames are in order as they are.
        members.sort(key=lambda index: natural_order(_path(pictures[index])))
    scored = [index for index in members if index in counted]
    count = min(max(1, round(fraction * len(counted))), len(scored) - 1)
    tail = set(members[members.index(scored[-max(count, 1)]) :])
    notes.append(
        f"it is all or mostly one sequence, so its end is held out ({len(tail)} of {len(members)} "
        "pictures); "
        "expect lower scores on another drive"
    )
    return [index in tail for index in range(len(pictures))]


def _worth_scoring(pictures: Sequence[Picture]) -> set[int]:
    """Both sides need pictures with keypoints, or failing that with vehicles."""
    with_vehicles = {index for index, each in enumerate(pictures) if each.vehicles}
    with_points = {i for i in with_vehicles if any(v.keypoints for v in pictures[i].vehicles)}
    choices = (with_points, with_vehicles, set(range(len(pictures))))
    return next(each for each in choices if len(each) > 1)


def _draw(group: str) -> float:
    return zlib.crc32(group.encode(errors="replace")) / 2**32


def _path(picture: Picture) -> Path:
    assert isinstance(picture.source, Path)
    return picture.source
