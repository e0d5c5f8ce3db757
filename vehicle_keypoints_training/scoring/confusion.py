"""How often a classifier takes each class for each other one."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from vehicle_keypoints.core.arrays import Array
from vehicle_keypoints_training.spreadsheets import write_csv

FILES = ("confusion.csv", "confusion.png")
_MOST_CLASSES_IN_WRITING = 25


@dataclass(frozen=True)
class Confusion:
    classes: Sequence[str]
    counts: Array  # a row for each true class, and a column for each answer

    @classmethod
    def of(cls, classes: Sequence[str], truth: Array, answers: Array) -> "Confusion":
        counts = np.zeros((len(classes), len(classes)), int)
        np.add.at(counts, (truth, answers), 1)
        return cls(classes, counts)

    @property
    def balanced_accuracy(self) -> float:
        """The mean recall of the classes that have pictures."""
        totals = self.counts.sum(1)
        return float((self.counts.diagonal()[totals > 0] / totals[totals > 0]).mean())

    def figures(self, prefix: str = "") -> dict[str, float]:
        return {
            f"{prefix}accuracy": float(self.counts.trace() / self.counts.sum()),
            f"{prefix}balanced_accuracy": self.balanced_accuracy,
        }

    def write(self, folder: Path, title: str) -> None:
        table, picture = (folder / name for name in FILES)
        rows = [[name, *row] for name, row in zip(self.classes, self.counts.tolist(), strict=True)]
        write_csv(table, [["true class", *self.classes], *rows])
        shares = self.counts / np.maximum(self.counts.sum(1, keepdims=True), 1)
        figure = Figure((8, 8), layout="constrained")
        axes = figure.subplots()
        axes.imshow(shares, "Blues", vmin=0, vmax=1)
        axes.set(title=title, xlabel="answer", ylabel="true class")
        if len(self.classes) <= _MOST_CLASSES_IN_WRITING:
            axes.set_xticks(range(len(self.classes)), self.classes, rotation=90, parse_math=False)
            axes.set_yticks(range(len(self.classes)), self.classes, parse_math=False)
            for (row, column), count in np.ndenumerate(self.counts):
                colour = "white" if shares[row, column] > 0.5 else "black"
                axes.text(column, row, str(count), ha="center", va="center", color=colour)
        figure.savefig(picture)
