"""PPO's clipped objective, and what it holds fixed during an update."""

from dataclasses import dataclass
from typing import Any

from mlagents.torch_utils import torch

from trainer_image.mlagents.lean.pipeline.rollout import Rows


@dataclass
class Targets:
    """The tensors have an entry for each row of the rollout."""

    values: Any  # rows, estimates (the value, and POCA's baseline), reward signals
    returns: Any  # rows, 1, reward signals
    critic_memory: Any
    log_probs: Any  # of the learner's policy as the update starts: rows, actions
    advantages: Any  # rows, actions
    epsilon: float
    beta: float


def clipped_objective(
    log_probs: Any, rows: Rows, targets: Targets, steps: Any
) -> tuple[Any, dict[str, Any]]:
    """The policy loss's derivative by each log-probability, and the statistics."""
    log_ratio = log_probs.detach() - rows.of(targets.log_probs)
    if targets.critic_memory is not None:  # or padding could overflow, and count
        log_ratio *= rows.of(rows.rollout.is_step)[:, None]
    ratio, advantages = log_ratio.exp(), rows.of(targets.advantages)
    clipped = ratio.clamp(1 - targets.epsilon, 1 + targets.epsilon)
    unclipped_gain = ratio * advantages
    gain, actions = torch.minimum(unclipped_gain, clipped * advantages), steps * ratio.shape[1]
    columns = torch.stack([-gain, ratio - 1 - log_ratio, ratio != clipped])
    names = "Losses/Policy Loss", "Policy/KL Divergence", "Policy/Clip Fraction"
    stats = dict(zip(names, (columns.sum(dim=(1, 2)) / actions).unbind(), strict=True))
    return gain * (gain == unclipped_gain) / -actions, stats
