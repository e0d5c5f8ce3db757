"""A run's batches, made in this process on a CPU and in many for a GPU."""

import os
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
import torch
from torch.utils.data import DataLoader, Dataset

from vehicle_keypoints_training.datasets.decoded import DECODED
from vehicle_keypoints_training.devices import Worker
from vehicle_keypoints_training.tasks.base import Batch, Task

_MOST_PROCESSES = 12


def batches(task: Task, worker: Worker, steps: range) -> Iterator[Batch]:
    """On the worker's device."""
    on_gpu, settings = worker.device.type == "cuda", task.recipe.loading
    processes = settings.processes
    if processes is None:  # On a CPU, they would only take cores from the network.
        processes = min(_MOST_PROCESSES, len(os.sched_getaffinity(0))) * on_gpu
    DECODED.limit(settings.memory_mb)
    if processes:
        sources = (picture.source for each in task.datasets for picture in each.training)
        DECODED.fill(each for each in sources if isinstance(each, Path))
    threads = cv2.getNumThreads()
    cv2.setNumThreads(1)  # OpenCV's pool of threads does not survive a fork.
    loader = iter(
        DataLoader(
            _Batches(task, worker),
            batch_size=None,
            sampler=steps,
            num_workers=processes,
            pin_memory=on_gpu,
            multiprocessing_context="fork" if processes else None,
            generator=torch.Generator(),  # or a run's first epoch would draw other dropout
        )
    )
    cv2.setNumThreads(threads)
    for batch in loader:
        yield {name: each.to(worker.device, non_blocking=True) for name, each in batch.items()}


class _Batches(Dataset[Batch]):
    """A step's batch depends on the seed and the step alone, so that a resumed run repeats."""

    def __init__(self, task: Task, worker: Worker) -> None:
        self._task = task
        self._share = range(worker.rank, task.recipe.batch_size, worker.count)

    def __getitem__(self, step: int) -> Batch:
        seeds = [[self._task.recipe.seed, step, index] for index in self._share]
        samples = [self._task.sample(np.random.default_rng(each)) for each in seeds]
        return {
            name: torch.from_numpy(np.array([each[name] for each in samples]))
            for name in samples[0]
        }
