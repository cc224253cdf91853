"""PPO's gradients without autograd, for the usual network: vector sensors and dense layers.

With a small minibatch, autograd's own work takes longer than the arithmetic. A name that starts
with `d_` is the loss's derivative by that value.
"""

import math
from typing import Any

from mlagents.torch_utils import torch
from mlagents.trainers.torch_entities.encoders import VectorInput
from mlagents.trainers.torch_entities.layers import LinearEncoder
from torch.nn import functional

from trainer_image.mlagents.lean.pipeline import networks
from trainer_image.mlagents.lean.pipeline.actor import EPSILON, LOG_SQRT_2PI
from trainer_image.mlagents.lean.pipeline.objective import Targets, clipped_objective
from trainer_image.mlagents.lean.pipeline.rollout import Rollout, Rows

TWO_PI_E = 2 * math.pi * math.e
Found = tuple[dict[Any, Any], dict[str, Any]]  # each parameter's gradient, and the statistics


def covers(body: Any) -> bool:
    return (
        not body.use_lstm
        and isinstance(body._body_endoder, LinearEncoder)
        and all(isinstance(each, VectorInput) for each in body.processors)
    )


class DensePass:
    """One pass forward through a body's layers, and then back."""

    def __init__(self, body: Any, rows: Rows) -> None:
        self.hidden = body.observation_encoder(rows.observations())
        self._layers: list[tuple[Any, Any, Any]] = []
        for layer in body._body_endoder.layers[::2]:
            sums = networks.linear(layer, self.hidden)
            self._layers.append((layer, self.hidden, sums))
            self.hidden = functional.silu(sums)

    def backward(self, heads: list[tuple[Any, Any]]) -> dict[Any, Any]:
        """`heads` has each output layer, with the derivative by its outputs."""
        gradients, d_hidden = {}, None
        for head, d_outputs in heads:
            gradients[head.weight] = d_outputs.T.mm(self.hidden)
            gradients[head.bias] = d_outputs.sum(dim=0)
            own = d_outputs.mm(head.weight)
            d_hidden = own if d_hidden is None else d_hidden + own
        while self._layers:
            layer, inputs, sums = self._layers.pop()
            d_sums = torch.ops.aten.silu_backward.default(d_hidden, sums)
            gradients[layer.weight], gradients[layer.bias] = d_sums.T.mm(inputs), d_sums.sum(dim=0)
            if self._layers:
                d_hidden = d_sums.mm(layer.weight)
        return gradients


@torch.inference_mode()
def critic_gradients(
    critic: Any, rollout: Rollout, targets: Targets, piece: Any, steps: Any
) -> Found:
    dense = DensePass(critic.network_body, rows := Rows(rollout, piece.flatten()))
    errors = networks.value_heads(critic, dense.hidden) - rows.of(targets.returns)[:, 0]
    d_values = errors / (steps * errors.shape[1])
    heads = zip(critic.value_heads.value_heads.values(), d_values.split(1, dim=1), strict=True)
    return dense.backward(list(heads)), {"Losses/Value Loss": (d_values * errors).sum()}


@torch.inference_mode()
def policy_gradients(
    actor: Any, rollout: Rollout, targets: Targets, piece: Any, steps: Any
) -> Found:
    dense = DensePass(actor.network_body, rows := Rows(rollout, piece.flatten()))
    choices, layout = rows.of(rollout.choices), rollout.layout
    kinds = [(_Gaussian, layout.continuous_size), (_Categorical, layout.branches)]
    parts: list[Any] = [kind(actor, dense.hidden, choices, layout) for kind, size in kinds if size]
    log_probs = networks.side_by_side([part.log_probs for part in parts])
    d_log_probs, stats = clipped_objective(log_probs, rows, targets, steps)
    gradients: dict[Any, Any] = {}
    heads, d_entropy = [], -targets.beta / steps
    for part in parts:
        heads += part.backward(d_log_probs[:, part.columns], d_entropy, gradients)
    stats["Policy/Entropy"] = sum(part.entropy for part in parts) / steps
    return gradients | dense.backward(heads), stats


class _Gaussian:
    def __init__(self, actor: Any, hidden: Any, choices: Any, layout: Any) -> None:
        self._head, self.columns = actor.action_model._continuous_distribution, layout.continuous
        sigma = self._head.log_sigma.exp()
        variance, padded_sigma = sigma * sigma, sigma + EPSILON
        padded_variance, spread = variance + EPSILON / 2, variance * TWO_PI_E + EPSILON
        distance = choices[:, layout.continuous] - networks.linear(self._head.mu, hidden)
        self._pull = distance / padded_variance
        self._squares = self._pull * distance
        self.log_probs = (-LOG_SQRT_2PI - padded_sigma.log()).sub(self._squares, alpha=0.5)
        share = len(hidden) / sigma.shape[1]  # the entropy is a mean over actions, for each row
        self.entropy = spread.log().sum() * (share / 2)
        # Each would be 1 without mlagents' EPSILON.
        self._factors = variance / padded_variance, sigma / padded_sigma, 1 - EPSILON / spread
        self._share = share

    def backward(self, d_log_probs: Any, d_entropy: Any, gradients: dict[Any, Any]) -> list[Any]:
        of_squares, of_sigma, of_spread = self._factors
        by_row = d_log_probs * (self._squares * of_squares - of_sigma)
        gradients[self._head.log_sigma] = by_row.sum(dim=0) + of_spread * (d_entropy * self._share)
        return [(self._head.mu, d_log_probs * self._pull)]


class _Categorical:
    def __init__(self, actor: Any, hidden: Any, choices: Any, layout: Any) -> None:
        self._heads, self._layout = actor.action_model._discrete_distribution.branches, layout
        self.columns = slice(layout.continuous_size, None)
        allowed = choices[:, layout.mask]
        self._probabilities = networks.branch_probabilities(actor, hidden, allowed, layout)
        self._padded = self._probabilities + EPSILON
        self._logs = self._padded.log()
        self._chosen = networks.chosen_columns(choices[:, layout.discrete], layout)
        self.log_probs = self._logs.gather(1, self._chosen)
        self.entropy = -(self._probabilities * self._logs).sum()

    def backward(self, d_log_probs: Any, d_entropy: Any, _gradients: dict[Any, Any]) -> list[Any]:
        probabilities = self._probabilities
        d_logs = (probabilities * -d_entropy).scatter_add_(1, self._chosen, d_log_probs)
        weighted = (d_logs / self._padded - self._logs * d_entropy) * probabilities
        return [
            (head, weighted[:, own] - probabilities[:, own] * weighted[:, own].sum(1, keepdim=True))
            for head, own in zip(self._heads, self._layout.branch_columns, strict=True)
        ]
