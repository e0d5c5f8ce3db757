"""The one training loop."""

import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch._dynamo.exc import BackendCompilerFailed
from torch.nn.parallel import DistributedDataParallel
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn
from tqdm import tqdm

from vehicle_keypoints.core.errors import InputError
from vehicle_keypoints_training import checkpoints, freezing
from vehicle_keypoints_training.batches import batches
from vehicle_keypoints_training.devices import Worker
from vehicle_keypoints_training.history import History
from vehicle_keypoints_training.optimizers import build_optimizers, rate_factor
from vehicle_keypoints_training.tasks.base import Batch, Task, runner_of

_LARGEST_GRADIENT = 10.0


def train(task: Task, network: nn.Module, run: Path, worker: Worker) -> History:
    """Trains to the recipe's last epoch, from where `run` stopped."""
    if task.recipe.batch_size < 2 * worker.count:
        raise InputError(f"batch_size is shared by {worker.count} processes, and each needs two")
    recipe, trainer = task.recipe, _Trainer(task, network, worker)
    history = History(run, task.score_noise)
    last = run / checkpoints.LAST
    if resumed := worker.from_leader(lambda: checkpoints.read(last) if last.exists() else None):
        tensors, stored = resumed
        trainer.restore(tensors)
        history.epochs = stored["history"]
    elif worker.leads:  # From here on, a kill at any moment leaves a run that resumes.
        checkpoints.write(run / checkpoints.LAST, trainer.state(), {**task.facts, "history": []})
    epochs, count = range(len(history.epochs), recipe.epochs), task.steps_per_epoch
    feed = batches(task, worker, range(epochs.start * count, epochs.stop * count))
    for epoch in epochs:
        try:
            figures = trainer.train_epoch(epoch, feed)
        except BackendCompilerFailed as error:
            cause = error.inner_exception
            raise InputError(f"compile: {cause}. Add --set compile=false") from error
        if not worker.leads:
            continue
        with torch.compiler.set_stance("force_eager"):  # Each batch size would compile anew.
            scores = task.validate(runner_of(trainer.result))
        history.epochs.append({"epoch": epoch + 1, **figures, **scores})
        stored = {**task.facts, "history": history.epochs}
        if history.best is history.epochs[-1]:
            weights = checkpoints.prefixed("network", trainer.result.state_dict())
            checkpoints.write(run / checkpoints.BEST, weights, stored)
        checkpoints.write(run / checkpoints.LAST, trainer.state(), stored)
        history.report_latest()
    if worker.leads:
        history.conclude(task.conclude(run))
    return history


class _Objective(nn.Module):
    """The task's losses as a module, which is what DistributedDataParallel wraps."""

    def __init__(self, task: Task, network: nn.Module) -> None:
        super().__init__()
        self.task, self.network = task, network

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        return self.task.losses(self.network, batch)


class _Trainer:
    def __init__(self, task: Task, network: nn.Module, worker: Worker) -> None:
        self._task, self._recipe, self._worker = task, task.recipe, worker
        self._network = network.to(worker.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._optimizers = build_optimizers(self._network, self._recipe.optimizer)
        self._objective: nn.Module = _Objective(task, self._network)
        if worker.count > 1:
            self._objective = DistributedDataParallel(self._objective, find_unused_parameters=True)
        self._average = None
        if decay := self._recipe.weight_averaging:
            self._average = AveragedModel(
                self._network, multi_avg_fn=get_ema_multi_avg_fn(decay), use_buffers=True
            )
        if self._recipe.compile:
            self._network.get_submodule("backbone").compile(dynamic=False)
        self._mixed = self._recipe.mixed_precision and worker.has_fast_bfloat16

    @property
    def result(self) -> nn.Module:
        return self._average.module if self._average else self._network

    def state(self) -> dict[str, Tensor]:
        return {
            **checkpoints.prefixed("network", self._network.state_dict()),
            **checkpoints.prefixed("average", self._average.state_dict() if self._average else {}),
            **checkpoints.optimizer_tensors(self._optimizers),
        }

    def restore(self, tensors: dict[str, Tensor]) -> None:
        self._network.load_state_dict(checkpoints.under("network", tensors))
        if self._average:
            self._average.load_state_dict(checkpoints.under("average", tensors))
        checkpoints.restore_optimizers(self._optimizers, tensors)

    def train_epoch(self, epoch: int, feed: Iterator[Batch]) -> dict[str, float]:
        count = self._task.steps_per_epoch
        steps = range(epoch * count, (epoch + 1) * count)
        freezing.set_training(self._network)
        torch.manual_seed(self._recipe.seed + epoch)  # for dropout
        totals: dict[str, Tensor | float] = defaultdict(float)
        start = ready = time.perf_counter()
        title = f"epoch {epoch + 1}/{self._recipe.epochs}"
        for step in tqdm(steps, title, leave=False, disable=None if self._worker.leads else True):
            batch = next(feed)
            totals["loading_seconds"] += time.perf_counter() - ready
            for name, loss in self._step(batch, (step + 0.5) / count / self._recipe.epochs).items():
                totals[f"loss/{name}"] += loss.detach() / count
            ready = time.perf_counter()
        figures = {name: float(total) for name, total in totals.items()}
        if not np.isfinite(list(figures.values())).all():
            raise FloatingPointError("the loss is no longer finite: lower optimizer.learning_rate")
        return {**figures, "seconds": ready - start}

    def _step(self, batch: Batch, progress: float) -> dict[str, Tensor]:
        with torch.autocast(self._worker.device.type, torch.bfloat16, self._mixed):
            losses: dict[str, Tensor] = self._objective(batch)
        torch.autograd.backward(torch.stack(list(losses.values())).sum())
        nn.utils.clip_grad_norm_(self._network.parameters(), _LARGEST_GRADIENT)
        rate = self._task.facts["learning_rate"] * rate_factor(self._recipe.optimizer, progress)
        for optimizer in self._optimizers:
            for group in optimizer.param_groups:
                group["lr"] = rate * group["rate_share"]
            with torch.autocast(self._worker.device.type, torch.bfloat16, self._mixed):
                optimizer.step()
            optimizer.zero_grad()
        if self._average:
            self._average.update_parameters(self._network)
        return losses
