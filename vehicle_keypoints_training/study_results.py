"""The table and the plot that compare a study's arms."""

import re
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from vehicle_keypoints.core.arrays import Array
from vehicle_keypoints_training.spreadsheets import write_csv
from vehicle_keypoints_training.study import Gap, Standings, Study

FILES = ("results.csv", "results.md", "results.png")
_NARROWEST_GAP = 0.01  # A share of less would be noise.
_NO_RESULTS = ("loss/", "loading", "epoch", "seconds")


def write_results(study: Study, standings: Standings, folder: Path) -> str:
    """Returns the table as Markdown."""
    arms, (rows_file, table_file, plot_file) = standings.by_arm(), (folder / n for n in FILES)
    names = dict.fromkeys(name for runs in arms.values() for name in runs[0][1])
    columns = [name for name in names if not name.startswith(_NO_RESULTS)]
    values = {
        arm: np.array([[figures.get(name, np.nan) for name in columns] for _, figures in runs])
        for arm, runs in arms.items()
    }
    rows = [[a, n, *row] for a in arms for n, row in enumerate(values[a].round(4).tolist())]
    write_csv(rows_file, [["arm", "run", *columns], *rows])

    # Test pictures had no say in any choice, so they are the measure where there are some.
    measure = "test_accuracy" if "test_accuracy" in columns else "score"
    scores = {arm: each[:, columns.index(measure)] for arm, each in values.items()}
    table = {
        "arm": {arm: arm for arm in arms},
        "seeds": {arm: str(len(runs)) for arm, runs in arms.items()},
        **{
            name: {arm: _with_spread(each[:, at]) for arm, each in values.items()}
            for at, name in enumerate(columns)
        },
        "published": {arm: f"{value:g}" for arm, value in study.published.items()},
        "gap closed": _gaps_closed(study.gap, scores) if study.gap else {},
        "tuned to": {arm: runs[0][0].tuning for arm, runs in arms.items()},
    }
    table = {name: cells for name, cells in table.items() if any(cells.values())}
    lines = [
        table,
        ["---"] * len(table),
        *([c.get(arm, "") for c in table.values()] for arm in arms),
    ]
    markdown = "".join(f"| {' | '.join(map(_escaped, line))} |\n" for line in lines)
    table_file.write_text(markdown, "utf-8")
    _plot(scores, study.published, measure, plot_file)
    return markdown


def _with_spread(seeds: Array) -> str:
    return f"{seeds.mean():.3f}" + (f" ± {seeds.std(ddof=1):.3f}" if len(seeds) > 1 else "")


def _gaps_closed(gap: Gap, scores: Mapping[str, Array]) -> dict[str, str]:
    """A method is compared with the baseline on the seeds, and so the labels, that both have."""
    if gap.baseline not in scores or gap.ceiling not in scores:
        return {}
    closed = {}
    for arm in (each for each in gap.methods if each in scores):
        count = min(len(scores[arm]), len(scores[gap.baseline]))
        floor = scores[gap.baseline][:count].mean()
        if (width := scores[gap.ceiling].mean() - floor) > _NARROWEST_GAP:
            closed[arm] = f"{(scores[arm][:count].mean() - floor) / width:.0%}"
    return closed


def _escaped(text: str) -> str:
    return re.sub(r"([\\|<>*`\[\]&])", r"\\\1", " ".join(text.split()))


def _plot(
    scores: Mapping[str, Array], published: Mapping[str, float], measure: str, path: Path
) -> None:
    figure = Figure((9, 1.2 + 0.35 * len(scores)), layout="constrained")
    axes = figure.subplots()
    for row, (arm, each) in enumerate(scores.items()):
        axes.barh(row, each.mean(), color="#9ecae1")
        axes.plot(each, [row] * len(each), "k.")
        if arm in published:
            axes.plot(published[arm], row, "rx")
    axes.set_yticks(range(len(scores)), list(scores), parse_math=False)
    what = "validation score" if measure == "score" else measure.replace("_", " ")
    axes.set_xlabel(f"{what}: the mean, and each seed" + "; a cross is published" * bool(published))
    axes.invert_yaxis()
    figure.savefig(path)
