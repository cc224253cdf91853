"""mlagents' networks, run with fewer and larger calls. The weights stay in its own modules."""

import math
from contextlib import nullcontext
from typing import Any

from mlagents.torch_utils import torch
from mlagents.trainers.torch_entities.layers import LinearEncoder
from torch.nn import functional

from trainer_image.mlagents.lean.layout import Layout
from trainer_image.mlagents.lean.pipeline.actor import EPSILON, LOG_SQRT_2PI
from trainer_image.mlagents.lean.pipeline.chunk import NOBODY
from trainer_image.mlagents.lean.pipeline.rollout import Rows
from trainer_image.mlagents.lean.pipeline.task import Options

LAYER_NORM_EPSILON = 1e-5


def precision(options: Options, device: Any) -> Any:
    """For the encoders. Memory, heads, losses and the weights themselves stay in float32."""
    if not options.bfloat16:
        return nullcontext()
    return torch.autocast(device.type, torch.bfloat16, cache_enabled=False)


def linear(layer: Any, inputs: Any) -> Any:
    return functional.linear(inputs, layer.weight, layer.bias)


def dense(encoder: Any, inputs: Any) -> Any:
    """A LinearEncoder."""
    for layer in encoder.layers[::2]:
        inputs = functional.silu(linear(layer, inputs))
    return inputs


def sense(body: Any, observations: list[Any]) -> tuple[Any, Any]:
    """The first half of a NetworkBody: the encoded sensors, and the goal if it has one."""
    encoder, has_goal = body.observation_encoder, not isinstance(body._body_endoder, LinearEncoder)
    return encoder(observations), encoder.get_goal_encoding(observations) if has_goal else None


def think(body: Any, sensed: Any, goal: Any, actions: Any = None) -> Any:
    """The second half of a NetworkBody, up to its memory."""
    if actions is not None:
        sensed = torch.cat([sensed, actions], dim=1)
    layers = body._body_endoder
    return (dense(layers, sensed) if goal is None else layers(sensed, goal)).float()


def encode(body: Any, rows: Rows) -> Any:
    """Rows, estimates, features. A plain network makes one estimate; POCA's critic makes two."""
    with precision(rows.rollout.options, rows.rollout.device):
        if hasattr(body, "self_attn"):
            return _encode_group(body, rows).float()
        return think(body, *sense(body, rows.observations())).unsqueeze(1)


def encode_sequences(body: Any, rows: Rows) -> Any:
    """On the CPU, padding is not encoded. A GPU would have to wait to learn where it is."""
    if not body.use_lstm or rows.index.device.type != "cpu":
        return encode(body, rows)
    played = (~rows.of(rows.rollout.is_last)).nonzero()[:, 0]
    encoded = encode(body, Rows(rows.rollout, rows.index[played]))
    return encoded.new_zeros(len(rows.index), *encoded.shape[1:]).index_copy(0, played, encoded)


def remember(lstm: Any, encoded: Any, memory: Any) -> tuple[Any, Any]:
    """Runs sequences from `memory`: sequences, estimates, size. Returns outputs and the memory."""
    sequences, estimates, _ = memory.shape
    inputs = encoded.unflatten(0, (sequences, -1)).transpose(1, 2).flatten(0, 1)
    outputs, memory = lstm(inputs, memory.flatten(0, 1).unsqueeze(0))
    outputs = outputs.unflatten(0, (sequences, estimates)).transpose(1, 2).flatten(0, 1)
    return outputs, memory[0].unflatten(0, (sequences, estimates))


def value_heads(network: Any, hidden: Any) -> Any:
    """The last dimension has the outputs of each reward signal's head, in their order."""
    values = [linear(head, hidden) for head in network.value_heads.value_heads.values()]
    return values[0] if len(values) == 1 else torch.cat(values, dim=-1)


def values(critic: Any, hidden: Any, rows: Rows) -> Any:
    """Rows, estimates, reward signals."""
    body = critic.network_body
    if hasattr(body, "self_attn"):
        agents = 1 + (rows.of(rows.rollout.groupmate_frames) != NOBODY).sum(dim=1)
        size = agents * 2.0 / body._current_max_agents - 1
        hidden = torch.cat([hidden, size[:, None, None].expand(-1, 2, 1)], dim=2)
    return value_heads(critic, hidden)


def gaussian_log_probs(distance: Any, sigma: Any) -> Any:
    scale = -1 / (2 * sigma.square() + EPSILON)
    return torch.addcmul(-LOG_SQRT_2PI - (sigma + EPSILON).log(), distance.square(), scale)


def gaussian_entropy(sigma: Any) -> Any:
    return 0.5 * (2 * math.pi * math.e * sigma.square() + EPSILON).log().mean(dim=1)


def branch_probabilities(actor: Any, hidden: Any, allowed: Any, layout: Layout) -> Any:
    """Of all branches, side by side."""
    branches, forbidden = actor.action_model._discrete_distribution.branches, allowed == 0
    probabilities = [
        linear(branch, hidden).masked_fill(forbidden[:, columns], -1e8).softmax(dim=1)
        for branch, columns in zip(branches, layout.branch_columns, strict=True)
    ]
    return side_by_side(probabilities)


def chosen_columns(discrete: Any, layout: Layout) -> Any:
    """Where discrete actions are among all branches' columns."""
    if len(layout.branches) == 1:
        return discrete.long()
    starts = [columns.start for columns in layout.branch_columns]
    return torch.stack([discrete[..., i] + start for i, start in enumerate(starts)], dim=-1).long()


def flat_actions(actions: Any, layout: Layout) -> Any:
    """The continuous actions, and then each discrete one as one-hot."""
    continuous = actions[..., layout.continuous]
    if not layout.branches:
        return continuous
    one_hot = actions.new_zeros(*actions.shape[:-1], sum(layout.branches))
    one_hot.scatter_(-1, chosen_columns(actions[..., layout.discrete], layout), 1.0)
    return torch.cat([continuous, one_hot], dim=-1)


def log_probs_and_entropy(actor: Any, hidden: Any, choices: Any, layout: Layout) -> tuple[Any, Any]:
    """Of the chosen actions. The entropy has one value, or one for each row."""
    log_probs, entropy = [], 0
    if layout.continuous_size:
        gaussian = actor.action_model._continuous_distribution
        sigma = gaussian.log_sigma.exp()
        distance = choices[:, layout.continuous] - linear(gaussian.mu, hidden)
        log_probs.append(gaussian_log_probs(distance, sigma))
        entropy = gaussian_entropy(sigma)
    if layout.branches:
        probabilities = branch_probabilities(actor, hidden, choices[:, layout.mask], layout)
        logs = (probabilities + EPSILON).log()
        log_probs.append(logs.gather(1, chosen_columns(choices[:, layout.discrete], layout)))
        entropy = entropy - (probabilities * logs).sum(dim=1)
    return side_by_side(log_probs), entropy


def side_by_side(columns: list[Any]) -> Any:
    return columns[0] if len(columns) == 1 else torch.cat(columns, dim=1)


def _encode_group(body: Any, rows: Rows) -> Any:
    """POCA's value and baseline at once. They share the encoded observations, and the agent itself.

    The entities are the agent, its groupmates, and its groupmates with their actions.
    """
    rollout, mates = rows.rollout, rows.rollout.groupmates
    frames = torch.cat([rows.of(rollout.frame)[:, None], rows.of(rollout.groupmate_frames)], dim=1)
    present = frames != NOBODY
    seen = body.observation_encoder(rollout.observations(frames.clamp(min=0).flatten()))
    seen = seen.unflatten(0, frames.shape)
    actions = flat_actions(rows.of(rollout.groupmate_actions), rollout.layout)
    acting = dense(
        body.obs_action_encoder.self_ent_encoder, torch.cat([seen[:, 1:], actions], dim=2)
    )
    entities = _layer_norm(
        torch.cat([dense(body.obs_encoder.self_ent_encoder, seen), acting], dim=1)
    )

    block = body.self_attn
    parts = [entities, *(linear(layer, entities) for layer in (block.fc_q, block.fc_k, block.fc_v))]
    # Rows, estimates, members, features.
    parts = [
        torch.stack(
            [each[:, : mates + 1], torch.cat([each[:, :1], each[:, mates + 1 :]], dim=1)], dim=1
        )
        for each in parts
    ]
    query, key, value = (
        each.unflatten(3, (block.attention.n_heads, -1)).transpose(2, 3) for each in parts[1:]
    )
    scores = query @ key.transpose(3, 4) / math.sqrt(block.attention.embedding_size)
    weights = scores.masked_fill(~present[:, None, None, None], block.attention.NEG_INF).softmax(
        dim=4
    )
    attended = (weights @ value).transpose(2, 3).flatten(3)
    members = _layer_norm(linear(block.fc_out, attended) + parts[0])
    shares = present / (present.sum(dim=1, keepdim=True) + block.EPSILON)
    return dense(body.linear_encoder, (members * shares[:, None, :, None]).sum(dim=2))


def _layer_norm(inputs: Any) -> Any:
    return functional.layer_norm(inputs, inputs.shape[-1:], eps=LAYER_NORM_EPSILON)
