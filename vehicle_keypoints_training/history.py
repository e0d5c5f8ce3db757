"""A run's figures by epoch, and the files that show them."""

import json
from pathlib import Path

from matplotlib.figure import Figure
from torch.utils.tensorboard import SummaryWriter

from vehicle_keypoints.core.files import write_atomically


class History:
    def __init__(self, run: Path, score_noise: float) -> None:
        """Under `torchrun`, only the leader's is kept up."""
        self._run = run
        self._score_noise = score_noise
        self.epochs: list[dict[str, float]] = []
        self._conclusions: dict[str, float] = {}

    @property
    def best(self) -> dict[str, float]:
        """The latest within noise of the top score: few labels crown an early epoch by luck."""
        least = max(figures["score"] for figures in self.epochs) - self._score_noise
        return next(figures for figures in reversed(self.epochs) if figures["score"] >= least)

    @property
    def result(self) -> dict[str, float]:
        return {**self.best, **self._conclusions}

    def report_latest(self) -> None:
        figures = dict(self.epochs[-1])
        epoch = int(figures.pop("epoch"))
        print("  ".join(f"{name} {each:.4g}" for name, each in self.epochs[-1].items()), flush=True)
        self._write_metrics()
        with SummaryWriter(str(self._run / "tensorboard"), purge_step=epoch) as board:
            for name, value in figures.items():
                board.add_scalar(name, value, epoch)

    def conclude(self, figures: dict[str, float]) -> None:
        """`figures` are the best epoch's, on pictures that did not pick it."""
        self._conclusions = figures
        self._write_metrics()
        self._draw()

    def _write_metrics(self) -> None:
        metrics = json.dumps({**self.result, "history": self.epochs}, indent=1)
        write_atomically(self._run / "metrics.json", metrics.encode())

    def _draw(self) -> None:
        figure = Figure((11, 4), layout="constrained")
        losses, scores = figure.subplots(1, 2)
        for name in self.epochs[-1]:
            if name != "epoch" and not name.endswith("seconds"):
                axes = losses if name.startswith("loss/") else scores
                values = [figures[name] for figures in self.epochs]
                axes.plot(range(1, len(values) + 1), values, ".-", label=name.replace("$", r"\$"))
        for axes, title in ((losses, "Training"), (scores, "Validation")):
            axes.set(title=title, xlabel="epoch")
            axes.legend()
        figure.savefig(self._run / "curves.png")
