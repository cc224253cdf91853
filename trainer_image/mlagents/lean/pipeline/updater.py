"""Runs the gradient steps of an update: tasks side by side, and large minibatches in pieces."""

import math
import threading
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import wait
from functools import partial
from typing import Any

from mlagents.torch_utils import torch

from trainer_image.mlagents.lean.pipeline import self_check
from trainer_image.mlagents.lean.pipeline.adam import Adam
from trainer_image.mlagents.lean.pipeline.cuda_graph import as_cuda_graph
from trainer_image.mlagents.lean.pipeline.task import Gradients, Options, Task
from trainer_image.mlagents.lean.pipeline.threads import LearnerThreads

# With less work than this in a minibatch, threads would only wait for Python's lock.
MULTIPLICATIONS_FOR_A_THREAD = 15_000_000
# On the CPU, a piece's activations should stay in the cache. With cameras, they set peak memory.
CPU_PIECE_ROWS, MIN_PIECE_ROWS = 512, 128
PIECE_PIXEL_VALUES = {"cpu": 2**21, "gpu": 2**24}


def piece_rows(device: Any, pixel_values: int) -> int:
    if device.type == "cpu":
        return max(1, min(CPU_PIECE_ROWS, PIECE_PIXEL_VALUES["cpu"] // max(pixel_values, 1)))
    return max(1, PIECE_PIXEL_VALUES["gpu"] // pixel_values) if pixel_values else 2**14


class Updater:
    def __init__(
        self, threads: LearnerThreads, precision: str, between_minibatches: Callable[[], None]
    ) -> None:
        self.options = Options()
        self._threads, self._between_minibatches = threads, between_minibatches
        self.precision, self._checked = precision, False

    def check_once(self, tasks: Sequence[Task]) -> bool:
        """Chooses the options at the first update. Returns whether the precision has changed."""
        if self._checked:
            return False
        self._checked = True
        samples = [(task, self._pieces(task, task.minibatches[0], 1)[0]) for task in tasks]
        self_check.choose(self.options, samples, self.precision, self._between_minibatches)
        return self.options.bfloat16

    def evaluate(
        self, function: Callable[[Any], Any], pieces: Sequence[Any], *, pure: bool = True
    ) -> list[Any]:
        """Calls a function of each piece, without gradients."""

        def run(piece: Any) -> Any:
            self._between_minibatches()
            with torch.no_grad():
                return function(piece)

        if pure and len(pieces) > 1 and pieces[0].device.type == "cpu":
            self._threads.plan(len(pieces), max_threads=4)
            return list(self._threads.map(run, pieces))
        return [run(piece) for piece in pieces]

    def run(self, tasks: Sequence[Task]) -> dict[str, float]:
        """Takes a step for each minibatch of each task. Returns the statistics' means."""
        on_cpu = tasks[0].device.type == "cpu"
        large = [t for t in tasks if on_cpu and t.multiplications >= MULTIPLICATIONS_FOR_A_THREAD]
        if self._threads.cores == 1:
            large = []
        cores = math.ceil(self._threads.cores / max(len(large), 1))
        jobs = sum(len(self._pieces(t, t.minibatches[0], cores)) if t.is_pure else 1 for t in large)
        work = sum(task.multiplications for task in large) // max(jobs, 1)
        self._threads.plan(max(jobs, 1), max(1, work // MULTIPLICATIONS_FOR_A_THREAD))
        failed = threading.Event()
        stats: dict[str, float] = {}
        running = [self._threads.for_tasks.submit(self._train, t, cores, failed) for t in large]
        try:
            for task in [each for each in tasks if each not in large]:
                stats |= self._train(task, 0, failed)
            for each in running:
                stats |= each.result()
        finally:
            failed.set()
            wait(running)  # none may change the weights after this
        return stats

    def gradients(self, task: Task, minibatch: Any, steps: Any, cores: int = 0) -> Gradients:
        """With no `cores`, all pieces are worked out in this thread."""
        pieces = self._pieces(task, minibatch, cores)
        of_piece = partial(task.gradients, steps=steps)
        in_parallel = cores and task.is_pure and len(pieces) > 1
        return _summed((self._threads.map if in_parallel else map)(of_piece, pieces))

    def _train(self, task: Task, cores: int, failed: threading.Event) -> dict[str, float]:
        """Nothing in its loop waits for the device."""
        self._threads.enter()
        adam = Adam(task.groups, task.learning_rate, fused=self.options.fused_adam)
        gradients_of: Callable[[Any, Any], Gradients] = partial(self.gradients, task, cores=cores)
        if self.options.cuda_graph and self_check.fits_a_graph(task):
            gradients_of = as_cuda_graph(gradients_of, task.minibatches[0], task.steps[0])
        history = []
        try:
            for minibatch, steps in zip(task.minibatches, task.steps, strict=True):
                if failed.is_set():
                    return {}
                self._between_minibatches()
                gradients, stats = gradients_of(minibatch, steps)
                adam.step(gradients)
                task.after_step()
                history.append(stats.clone())  # a CUDA graph would overwrite it
        except BaseException:
            failed.set()
            raise
        adam.finish()
        columns = zip(task.stat_names, torch.stack(history).cpu().T, strict=True)
        return {n: float((c.abs() if n in task.unsigned_stats else c).mean()) for n, c in columns}

    @staticmethod
    def _pieces(task: Task, minibatch: Any, cores: int) -> list[Any]:
        sequences, length = minibatch.shape
        count = math.ceil(sequences * length / piece_rows(task.device, task.pixel_values))
        if task.is_pure:
            count = max(count, min(cores, sequences * length // MIN_PIECE_ROWS))
        if count == 1:
            return [minibatch]
        size = math.ceil(sequences / count)
        return [minibatch[start : start + size] for start in range(0, sequences, size)]


def _summed(results: Iterable[Gradients]) -> Gradients:
    pieces = iter(results)
    gradients, stats = next(pieces)
    for more, more_stats in pieces:
        # Not in place: autograd may return one tensor for two parameters, such as an LSTM's biases.
        gradients, stats = torch._foreach_add(gradients, more), stats + more_stats
    return gradients, stats
