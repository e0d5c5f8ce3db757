"""Goes through an input once, and keeps the picked frames' pictures in a folder."""

import re
from collections import Counter
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

import cv2
from tqdm import tqdm

from vehicle_keypoints.core.errors import InputError
from vehicle_keypoints.core.images import natural_order
from vehicle_keypoints.core.schema import Schema
from vehicle_keypoints.replay.playback import read_ahead
from vehicle_keypoints.replay.source import Item, Source
from vehicle_keypoints_training.labelling.frames import Frame, Labeller, usable_image
from vehicle_keypoints_training.labelling.picking import Picker, describe

_JPEG = (cv2.IMWRITE_JPEG_QUALITY, 95)
_MOST_CAUSES = 10


@dataclass
class Collection:
    frames: list[Frame] = field(default_factory=list)
    seen: int = 0
    passed_over: Counter[str] = field(default_factory=Counter)  # frames, by cause

    def pass_over(self, cause: str) -> None:
        is_named = cause in self.passed_over or len(self.passed_over) < _MOST_CAUSES
        self.passed_over[cause if is_named else "other causes"] += 1


def collect(
    source: Source, labeller: Labeller, schema: Schema, count: int, drive: str, folder: Path
) -> Collection:
    """`drive` names the group of a sequence's frames."""
    found, picker = Collection(), Picker[Frame](count)
    with closing(read_ahead(source.items())) as items:
        for item in tqdm(items, total=source.total, unit="frame", disable=None):
            found.seen += 1
            try:
                image = usable_image(item)
                size = (image.shape[1], image.shape[0])
                proposal = labeller.propose(item).for_editors(
                    schema, size, labeller.is_from_shipped
                )
            except (ValueError, InputError) as error:
                found.pass_over(str(error))
                continue
            frame = Frame(_free_name(item, source, drive, folder), size, drive, proposal)
            dropped = picker.offer(frame, describe(image, proposal), proposal.uncertainty)
            if dropped is not frame:
                (folder / frame.name).write_bytes(cv2.imencode(".jpg", image, _JPEG)[1].data)
                if dropped:
                    (folder / dropped.name).unlink()
    if not picker.kept:
        causes = "; ".join([*found.passed_over, *source.damage()][:3]) or "there are none to take"
        raise InputError(f"{source.path}: no frame could be labelled: {causes}")
    found.frames = sorted(picker.kept, key=lambda each: natural_order(Path(each.name)))
    return found


def _free_name(item: Item, source: Source, drive: str, folder: Path) -> str:
    """With the drive in front, so that several drives' frames can share one editor project."""
    own = Path(item.source).stem if source.frames_are_files else f"{item.index:06d}"
    stem = re.sub(r"[^\w.-]", "_", "_".join(filter(None, [drive, item.shot.name, own])))
    stem = stem.lstrip(".")
    # Both a.png and a.jpg may be among the inputs.
    return f"{stem}_{item.index}.jpg" if (folder / f"{stem}.jpg").exists() else f"{stem}.jpg"
