"""A task is a network that learns by itself: the policy, the critic, or a reward signal."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from typing import Any

from mlagents.torch_utils import torch

from trainer_image.mlagents.lean.layout import Layout
from trainer_image.mlagents.lean.pipeline.adam import Group

MULTIPLICATIONS_A_PIXEL_VALUE = 100  # about, in the `simple` encoder
Gradients = tuple[list[Any], Any]  # and the statistics, as one tensor


@dataclass
class Options:
    """Ways to be faster. The self-check turns on those that are right and faster on this device."""

    fused_adam: bool = False
    channels_last: bool = False
    bfloat16: bool = False
    cuda_graph: bool = False

    def names(self) -> list[str]:
        return [each.name for each in fields(self) if getattr(self, each.name)]


@dataclass(eq=False)
class Task:
    groups: list[Group]
    learning_rate: float
    # Takes a piece of a minibatch, and the number of steps in all of that minibatch. Returns the
    # piece's share of each group's loss, and of each statistic.
    loss: Callable[[Any, Any], tuple[Sequence[Any], dict[str, Any]]]
    minibatches: Any  # row numbers: minibatch, sequence, step in the sequence
    steps: Any  # in each minibatch, without padding
    layout: Layout
    passes: int = 1  # of a row through its networks, such as one for each member of a group
    # False if its loss changes the network, or reads from the host.
    is_pure: bool = True
    unsigned_stats: tuple[str, ...] = ()  # reported as the mean of their absolute values
    after_step: Callable[[], None] = lambda: None
    # Replaces `loss` and autograd. It returns the gradient of each parameter, and the statistics.
    direct: Callable[[Any, Any], tuple[dict[Any, Any], dict[str, Any]]] | None = None

    def __post_init__(self) -> None:
        self.stat_names: list[str] = []

    @property
    def device(self) -> Any:
        return self.groups[0][1][0].device

    @property
    def pixel_values(self) -> int:
        """Of a row."""
        return self.passes * sum(math.prod(each) for each in self.layout.shapes if len(each) == 3)

    @property
    def multiplications(self) -> int:
        """Roughly, in the forward pass of a minibatch."""
        weights = sum(each.numel() for _, parameters in self.groups for each in parameters)
        row = self.passes * weights + MULTIPLICATIONS_A_PIXEL_VALUE * self.pixel_values
        return row * math.prod(self.minibatches.shape[1:])

    def gradients(self, piece: Any, steps: Any) -> Gradients:
        if self.direct:
            found, stats = self.direct(piece, steps)
            gradients = [found[each] for _, parameters in self.groups for each in parameters]
        else:
            (losses, stats), gradients = self.loss(piece, steps), []
            for loss, (_, parameters) in zip(losses, self.groups, strict=True):
                gradients += torch.autograd.grad(loss, parameters, materialize_grads=True)
        self.stat_names = list(stats)
        with torch.no_grad():
            return gradients, torch.stack(list(stats.values()))
