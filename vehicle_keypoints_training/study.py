"""A grid of recipes and seeds: which runs it has, and which of them its first results call for."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import product
from math import prod
from pathlib import Path
from typing import Any

from pydantic import Field, NonNegativeInt, model_validator

from vehicle_keypoints.core.bundle import sha256
from vehicle_keypoints_training.recipe import Recipe, make_recipe
from vehicle_keypoints_training.sections import Section

_MOST_RUNS = 2000
_Overrides = dict[str, Any]


class Gap(Section):
    """Names the arms of a label-efficiency study."""

    baseline: str  # few labels, from scratch
    ceiling: str  # all labels
    methods: list[str] = Field(min_length=1)  # the baseline's labels, and something more
    more_seeds: list[NonNegativeInt] = []  # for the baseline and the best method alone


class Study(Section):
    recipe: dict[str, Any] | str  # in place, or a file's name
    set: _Overrides = {}  # overrides for every arm
    grid: dict[str, list[Any]] = {}  # every combination is an arm
    vary: dict[str, list[Any]] = {}  # each value is an arm, with all else as in the recipe
    arms: dict[str, _Overrides] = {}  # named sets of overrides
    pretraining: dict[str, _Overrides] = {}  # runs that an arm's `start` can name
    tune: dict[str, list[Any]] = {}  # Every arm tries every combination, and keeps its best.
    seeds: list[NonNegativeInt] = Field([0], min_length=1)
    gap: Gap | None = None
    published: dict[str, float] = {}  # others' figures, to show beside an arm's

    @model_validator(mode="after")
    def _can_be_run(self) -> "Study":
        lists = [*self.grid.values(), *self.tune.values(), self.all_seeds]
        if not all(lists):
            raise ValueError("a key of grid or tune has no values")
        if len(self._bases()) * prod(map(len, lists)) > _MOST_RUNS:
            raise ValueError(f"the study has more than {_MOST_RUNS} runs")
        known = [name for name, _ in self.overrides()]
        named = [self.gap.baseline, self.gap.ceiling, *self.gap.methods] if self.gap else []
        if unknown := [name for name in (*named, *self.published) if name not in known]:
            raise ValueError(f"there is no arm {unknown[0]!r}: it has {', '.join(known)}")
        return self

    @property
    def all_seeds(self) -> list[int]:
        return list(dict.fromkeys([*self.seeds, *(self.gap.more_seeds if self.gap else [])]))

    def overrides(self) -> Iterator[tuple[str, _Overrides]]:
        """Each arm's name and what it changes."""
        bases = self._bases()
        for (name, base), cell in product(bases.items(), _combinations(self.grid)):
            parts = [] if cell and name == "base" and len(bases) == 1 else [name]
            yield " ".join([*parts, _name(cell)]).strip(), {**self.set, **base, **cell}

    def _bases(self) -> dict[str, _Overrides]:
        singles = [{key: value} for key, values in self.vary.items() for value in values]
        bases: dict[str, _Overrides] = {"base": {}} if singles or not self.arms else {}
        return bases | {_name(change): change for change in singles} | self.arms


def _combinations(choices: Mapping[str, list[Any]]) -> list[_Overrides]:
    return [dict(zip(choices, values, strict=True)) for values in product(*choices.values())]


def _name(overrides: Mapping[str, Any]) -> str:
    return " ".join(f"{key}={value}" for key, value in overrides.items())


@dataclass(frozen=True)
class Run:
    arm: str
    recipe: Recipe
    tuning: str = ""
    pretraining: "Run | None" = None  # what it starts from

    @property
    def title(self) -> str:
        return f"{self.arm} {self.tuning}".strip()

    @property
    def folder(self) -> str:
        readable = re.sub(r"[^\w.=-]+", "_", self.title).strip("._")[:80]
        return f"{readable}-{sha256(self.title.encode())[:6]}/seed{self.recipe.seed}"


def plan_runs(study: Study, base: Any, extra: Mapping[str, Any], origin: Path) -> list[Run]:
    """All that may be called for: seed by seed, so that a study stopped early has every arm."""

    def recipe_for(name: str, overrides: _Overrides, seed: int) -> Recipe:
        return make_recipe(base, {**overrides, **extra, "seed": seed}, f"{origin}: {name}")

    def pretraining_for(arm: Recipe) -> Run | None:
        if (overrides := study.pretraining.get(arm.start)) is None:
            return None
        name = f"pretraining {arm.start}"
        recipe = recipe_for(name, overrides, study.seeds[0])
        if any(each.format == "auto" and each in arm.datasets for each in recipe.datasets):
            raise ValueError(
                f"{name}: state each dataset's format, or it would see the validation pictures"
            )
        # A share of the pictures must be the arm's own share. All of them serve every seed.
        return Run(
            name, recipe_for(name, overrides, arm.seed) if recipe.label_fraction < 1 else recipe
        )

    planned = []
    for seed, (arm, overrides), tuning in product(
        study.all_seeds, study.overrides(), _combinations(study.tune)
    ):
        recipe = recipe_for(arm, {**overrides, **tuning}, seed)
        planned.append(Run(arm, recipe, _name(tuning), pretraining_for(recipe)))
    return planned


class Standings:
    """The finished runs. The first seed's validation scores make every choice."""

    def __init__(self, study: Study) -> None:
        self._study = study
        self._finished: list[tuple[Run, dict[str, float]]] = []

    def add(self, run: Run, figures: dict[str, float]) -> None:
        self._finished.append((run, figures))

    def calls_for(self, run: Run) -> bool:
        if run.recipe.seed == self._study.seeds[0]:
            return True
        if not self._is_best_tuning(run):
            return False
        if run.recipe.seed in self._study.seeds or not (gap := self._study.gap):
            return True
        best_method = self._best_of(gap.methods)
        return run.arm in (gap.baseline, best_method and best_method.arm)

    def by_arm(self) -> dict[str, list[tuple[Run, dict[str, float]]]]:
        """Each arm's seeds, in its best tuning."""
        arms: dict[str, list[tuple[Run, dict[str, float]]]] = {}
        for run, figures in self._finished:
            if self._is_best_tuning(run):
                arms.setdefault(run.arm, []).append((run, figures))
        return arms

    def _is_best_tuning(self, run: Run) -> bool:
        best = self._best_of([run.arm])
        return not run.tuning or (best is not None and best.tuning == run.tuning)

    def _best_of(self, arms: list[str]) -> Run | None:
        entries = [
            (run, figures["score"])
            for run, figures in self._finished
            if run.arm in arms and run.recipe.seed == self._study.seeds[0]
        ]
        return max(entries, key=lambda entry: entry[1])[0] if entries else None
