"""The training loop that all networks share."""

import copy
import time
from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import count
from pathlib import Path
from statistics import fmean
from typing import Any, Protocol

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset

from mimolink.core.progress import progress_bar, stderr
from mimolink.errors import MimolinkError
from trainer.engine.checkpoint import CHECKPOINT_FILE, Checkpoint, CurvePoint, History
from trainer.engine.hardware import Hardware
from trainer.engine.schedule import Schedule
from trainer.engine.update import make_optimisers, make_update

CHECKPOINT_SECONDS = 30
VALIDATIONS = 20
DIVERGED_DB = 20  # an error of a hundred times the signal


class DivergedError(MimolinkError):
    """The loss has blown up."""


class Task(Protocol):
    """A network and its data. The network maps a batch to a loss in dB."""

    @property
    def network(self) -> nn.Module: ...

    @property
    def samples(self) -> int:
        """The size of the training set."""

    def batch(
        self, indices: NDArray[np.int64], rng: np.random.Generator, device: torch.device
    ) -> tuple[Tensor, ...]: ...

    def validation_batches(self) -> list[tuple[Tensor, ...]]: ...

    def rate_scale(self, parameter: str) -> float:
        """This parameter's learning rate, over the schedule's."""


@lru_cache(maxsize=2)
def epoch_order(samples: int, seed: int, epoch: int) -> NDArray[np.int64]:
    return np.random.default_rng([seed, epoch]).permutation(samples)


class Batches(Dataset[tuple[Tensor, ...]]):
    """By step. A step's data and noise follow from the seed and the step's number."""

    def __init__(self, task: Task, schedule: Schedule, hardware: Hardware, workers: int) -> None:
        """workers: the processes that make batches ahead. With none, they are made as needed."""
        self._task, self._seed, self._hardware = task, schedule.seed, hardware
        self._workers = workers
        self._size = max(min(schedule.batch, task.samples), hardware.processes)
        self.steps_per_epoch = max(task.samples // self._size, 1)

    def __getitem__(self, step: int) -> tuple[Tensor, ...]:
        hardware = self._hardware
        epoch, number = divmod(step, self.steps_per_epoch)
        places = np.arange(hardware.rank, self._size, hardware.processes)
        order = epoch_order(self._task.samples, self._seed, epoch)
        indices = order.take(number * self._size + places, mode="wrap")
        rng = np.random.default_rng([self._seed, step, hardware.rank, 1])
        device = torch.device("cpu") if self._workers else hardware.device
        return self._task.batch(indices, rng, device)

    def starting_at(self, step: int) -> Iterator[tuple[Tensor, ...]]:
        device = self._hardware.device
        loader = DataLoader(
            self,
            batch_size=None,
            sampler=count(step),
            num_workers=self._workers,
            pin_memory=bool(self._workers) and device.type == "cuda",
        )
        return (tuple(part.to(device, non_blocking=True) for part in batch) for batch in loader)


class Run:
    """One resumable run."""

    def __init__(
        self,
        task: Task,
        schedule: Schedule,
        hardware: Hardware,
        recipe: dict[str, Any],
        out: Path,
        workers: int = 0,
    ) -> None:
        self.schedule, self.hardware = schedule, hardware
        self.network = task.network.to(hardware.device)
        self.path = out / CHECKPOINT_FILE
        self.state = Checkpoint(
            self.network,
            make_optimisers(self.network, schedule.optimiser, task.rate_scale, hardware),
            {},
            History(recipe=recipe),
        )
        self.batches = Batches(task, schedule, hardware, workers)
        self.validation = task.validation_batches()

    def train(self, defaults: dict[str, Any], compiled: bool = False) -> History:
        """Train to the schedule's end, leaving the network with its best validated weights."""
        if self.path.exists():
            self.state.restore(self.path, defaults)
            self._log(f"resuming at step {self.state.history.step}")
        else:
            self._validate([])
        update = make_update(self.network, self.state.optimisers, self.hardware, compiled)
        history, losses = self.state.history, []
        saved_at, first_step = history.seconds, history.step
        batches = self.batches.starting_at(first_step)
        with progress_bar(self.hardware.leads) as bar:
            row = bar.add_task("training", total=1)
            while self._progress() < 1:
                # The first step may compile for minutes, which would use up the schedule.
                losses.append(self._step(update, batches, timed=history.step > first_step))
                if self._progress() * VALIDATIONS >= len(history.curve) or self._progress() == 1:
                    self._validate(losses)
                    losses, saved_at = [], history.seconds
                elif history.seconds - saved_at > CHECKPOINT_SECONDS:
                    self._save()
                    saved_at = history.seconds
                bar.update(row, completed=self._progress())
        if history.best_step == 0:
            self._log(
                "No step validated better than the start, so the model keeps its starting weights. "
                "Train for longer, on more data, or with a lower --rate."
            )
        self.network.load_state_dict(self.state.best_weights)
        self.network.cpu()
        return history

    def _progress(self, steps_ahead: float = 0) -> float:
        history = self.state.history
        epochs = (history.step + steps_ahead) / self.batches.steps_per_epoch
        return self.schedule.progress(epochs, history.seconds)

    def _step(
        self, update: Callable[..., Tensor], batches: Iterator[tuple[Tensor, ...]], timed: bool
    ) -> float:
        history, hardware = self.state.history, self.hardware
        started, cpu_started = time.perf_counter(), time.process_time()
        rate = self.schedule.rate_at(self._progress(steps_ahead=0.5))
        loss = update(torch.tensor(float(rate), device=hardware.device), *next(batches))
        loss_db, seconds = hardware.average(loss.item(), time.perf_counter() - started)
        self._check(loss_db)
        history.step += 1
        if timed:
            history.seconds += seconds
            history.cpu_seconds += (time.process_time() - cpu_started) * hardware.processes
        return loss_db

    def _check(self, loss_db: float) -> None:
        if not loss_db < DIVERGED_DB:  # also true of NaN
            raise DivergedError(
                f"training diverged at step {self.state.history.step}, with a loss of "
                f"{loss_db:.1f} dB. The last good checkpoint is {self.path}. "
                "Train with a lower --rate, into another --out."
            )

    @torch.no_grad()
    def _validation_loss(self) -> float:
        device = self.hardware.device
        self.network.eval()
        losses = [
            self.network(*(tensor.to(device) for tensor in batch)).item()
            for batch in self.validation
        ]
        self.network.train()
        return fmean(losses, [len(batch[0]) for batch in self.validation])

    def _validate(self, training_losses: list[float]) -> None:
        history = self.state.history
        loss_db = self._validation_loss()
        self._check(loss_db)
        epoch = history.step / self.batches.steps_per_epoch
        training_db = fmean(training_losses) if training_losses else None
        history.curve.append(CurvePoint(history.step, epoch, history.seconds, training_db, loss_db))
        if history.best_step == history.step:
            self.state.best_weights = copy.deepcopy(self.network.state_dict())
        self._log(
            f"step {history.step}, epoch {epoch:.1f}, {history.seconds:.0f} s: "
            + ("" if training_db is None else f"training loss {training_db:.2f} dB, ")
            + f"validation loss {loss_db:.2f} dB"
        )
        self._save()

    def _save(self) -> None:
        if self.hardware.leads:
            self.state.save(self.path)

    def _log(self, message: str) -> None:
        if self.hardware.leads:
            stderr.print(message)
