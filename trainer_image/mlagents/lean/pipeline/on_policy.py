"""The learner for PPO and POCA: values and advantages as an update starts, then its losses."""

from functools import partial
from typing import Any

import numpy as np
from mlagents.torch_utils import torch

from trainer_image.mlagents.lean.layout import Layout
from trainer_image.mlagents.lean.pipeline import dense_ppo, networks, reward_signals
from trainer_image.mlagents.lean.pipeline.adam import trainable
from trainer_image.mlagents.lean.pipeline.chunk import Chunk
from trainer_image.mlagents.lean.pipeline.critic_memory import CriticMemory
from trainer_image.mlagents.lean.pipeline.episodes import EpisodeSums
from trainer_image.mlagents.lean.pipeline.objective import Targets, clipped_objective
from trainer_image.mlagents.lean.pipeline.reward_signals import Loss
from trainer_image.mlagents.lean.pipeline.rollout import Rollout, Rows
from trainer_image.mlagents.lean.pipeline.task import Task
from trainer_image.mlagents.lean.pipeline.updater import Updater, piece_rows

MAX_IMPORTANCE = 2.0


class OnPolicyLearner:
    def __init__(self, trainer: Any, layout: Layout, updater: Updater) -> None:
        self._trainer, self._layout, self._updater = trainer, layout, updater
        self._optimizer, self._settings = trainer.optimizer, trainer.hyperparameters
        self._actor, self._critic = trainer.policy.actor, trainer.optimizer.critic
        self._length = trainer.policy.sequence_length
        self._is_poca = trainer.trainer_settings.trainer_type == "poca"
        in_float32, body = updater.precision == "float32", self._actor.network_body
        self._is_dense = in_float32 and not self._is_poca and dense_ppo.covers(body)
        self._memory = CriticMemory(self._length) if layout.memory_size else None
        self._signal_sums = EpisodeSums()
        self._chunks: list[Chunk] = []
        self.rollout_rows = max(self._settings.buffer_size, self._settings.batch_size, self._length)

    def add(self, chunk: Chunk) -> None:
        self._chunks.append(chunk)

    def update(self) -> bool:
        rollout = self.take_rollout()
        rewards = self.rewards(rollout)
        tasks = self.tasks(rollout, self.targets(rollout, rewards))
        if self._updater.check_once(tasks):
            tasks = self.tasks(rollout, self.targets(rollout, rewards))
        if self._memory:
            self._memory.keep_open_episodes(rollout)
        stats = self._updater.run(tasks) | self._schedules()
        if self._optimizer.bc_module:
            stats |= self._optimizer.bc_module.update()
        for name, value in stats.items():
            self._trainer.stats_reporter.add_stat(name, value)
        return True

    def take_rollout(self) -> Rollout:
        """Joins the chunks, and updates the normalizers with them."""
        chunks, self._chunks = self._chunks, []
        device = self._actor.version_number.device
        rollout = Rollout(chunks, self._layout, device, self._updater.options)
        frame = rollout.frame.index_select(0, rollout.steps)
        for network in (self._actor, self._critic):
            for processor, frames in zip(
                network.network_body.processors, rollout.frames, strict=True
            ):
                if getattr(processor, "normalizer", None):
                    for piece in frame.split(2048):
                        processor.update_normalization(frames.index_select(0, piece))
        if self._is_poca:
            self._critic.network_body._current_max_agents.clamp_(min=rollout.groupmates + 1)
        if self._memory:
            self._memory.link(rollout)
        return rollout

    def rewards(self, rollout: Rollout) -> Any:
        """Rows, reward signals."""
        signals, size = self._optimizer.reward_signals, self._piece_rows(rollout, passes=2)
        columns = [
            reward_signals.rewards_of(name, signal, rollout, self._updater, size)
            for name, signal in signals.items()
        ]
        rewards, start = np.stack(columns, axis=1).astype(np.float32), 0
        for chunk in rollout.chunks:
            own = rewards[start : (start := start + len(chunk.frame))]
            for sums in [each for each in self._signal_sums.add(chunk, own) if each is not None]:
                for signal, total in zip(signals.values(), sums.tolist(), strict=True):
                    self._add_stat(signal, "Reward", total)
        return rollout.upload(rewards)

    @torch.no_grad()
    def targets(self, rollout: Rollout, rewards: Any) -> Targets:
        values, critic_memory = self._estimate_values(rollout)
        returns = self._returns(rollout, rewards, values[:, 0])
        self._report_explained_variance(returns[rollout.steps, 0], values[rollout.steps, 0, 0])
        advantages = (returns - values[:, -1]).mean(dim=1)
        of_steps = advantages.index_select(0, rollout.steps)
        advantages = (advantages - of_steps.mean()) / (of_steps.std(correction=0) + 1e-10)
        # The data may come from the policy before this one. Clipping around that policy would
        # halve each update's reach. So the clip is around the learner's policy, and the advantage
        # is weighted by how much likelier the action has become. This is known as decoupled PPO.
        log_probs = self._current_log_probs(rollout)
        importance = (log_probs - rollout.choices[:, self._layout.log_probs]).exp()
        weighted = importance.clamp(max=MAX_IMPORTANCE) * (advantages * rollout.is_step)[:, None]
        schedules = self._schedules()
        epsilon, beta = schedules["Policy/Epsilon"], schedules["Policy/Beta"]
        return Targets(values, returns[:, None], critic_memory, log_probs, weighted, epsilon, beta)

    def tasks(self, rollout: Rollout, targets: Targets) -> list[Task]:
        sequences = rollout.sequences(self._length)
        in_a_batch = max(self._settings.batch_size // self._length, 1)
        count = len(sequences) // in_a_batch
        minibatches = self._shuffled(sequences, count, in_a_batch)
        steps = rollout.host_is_step[minibatches].sum(axis=(1, 2), dtype=np.float32)
        task = partial(
            Task,
            learning_rate=self._schedules()["Policy/Learning Rate"],
            minibatches=rollout.upload(minibatches),
            steps=rollout.upload(steps),
            layout=self._layout,
            unsigned_stats=("Losses/Policy Loss",),
        )
        adam = self._optimizer.optimizer
        if self._critic is self._actor:
            shared = partial(self._shared_loss, rollout, targets)
            tasks = [task([(adam, trainable(self._actor))], loss=shared)]
        else:
            policy = partial(self._loss, self._actor, self._policy_loss, rollout, targets)
            critic = partial(self._loss, self._critic, self._value_loss, rollout, targets)
            passes = 1 + rollout.groupmates + self._is_poca
            tasks = [
                task([(adam, trainable(self._actor))], loss=policy),
                task([(adam, trainable(self._critic))], loss=critic, passes=passes),
            ]
            if self._is_dense:
                tasks[0].direct = partial(dense_ppo.policy_gradients, self._actor, rollout, targets)
                tasks[1].direct = partial(
                    dense_ppo.critic_gradients, self._critic, rollout, targets
                )
        for name, signal in self._optimizer.reward_signals.items():
            if name != "extrinsic":
                size = len(rollout.host_steps) // count
                own = self._shuffled(rollout.host_steps[:, None], count, size)
                tasks.append(reward_signals.task_of(name, signal, rollout, rollout.upload(own)))
        return tasks

    def _loss(
        self, network: Any, loss: Any, rollout: Rollout, targets: Targets, piece: Any, steps: Any
    ) -> Loss:
        rows = Rows(rollout, piece.flatten())
        return loss(networks.encode_sequences(network.network_body, rows), rows, targets, steps)

    def _shared_loss(self, rollout: Rollout, targets: Targets, piece: Any, steps: Any) -> Loss:
        rows = Rows(rollout, piece.flatten())
        encoded = networks.encode_sequences(self._actor.network_body, rows)
        (policy,), policy_stats = self._policy_loss(encoded, rows, targets, steps)
        (value,), value_stats = self._value_loss(encoded, rows, targets, steps)
        return [policy + value], policy_stats | value_stats

    def _policy_loss(self, encoded: Any, rows: Rows, targets: Targets, steps: Any) -> Loss:
        log_probs, entropy = self._log_probs(encoded, rows)
        d_log_probs, stats = clipped_objective(log_probs, rows, targets, steps)
        entropy = stats["Policy/Entropy"] = (entropy * rows.of(rows.rollout.is_step)).sum() / steps
        return [(d_log_probs * log_probs).sum().sub(entropy, alpha=targets.beta)], stats

    def _value_loss(self, encoded: Any, rows: Rows, targets: Targets, steps: Any) -> Loss:
        if self._memory:
            memory = targets.critic_memory.index_select(0, rows.index[:: self._length])
            encoded, _ = networks.remember(self._critic.network_body.lstm, encoded, memory)
        values = networks.values(self._critic, encoded, rows)
        returns, steps = rows.of(targets.returns), steps * values.shape[2]
        # mlagents stores the values and the returns under one key. So it clips the value around
        # its own target, which changes nothing. Only POCA's baseline is really clipped.
        errors = (returns - values).square()
        if self._is_poca:
            old, epsilon = rows.of(targets.values)[:, 1:], targets.epsilon
            clipped = (returns - values[:, 1:].clamp(old - epsilon, old + epsilon)).square()
            errors = torch.cat([errors[:, :1], torch.maximum(errors[:, 1:], clipped)], dim=1)
        if self._memory:
            errors = errors * rows.of(rows.rollout.is_step)[:, None, None]
        if not self._is_poca:
            value = errors.sum() / steps
            return [0.5 * value], {"Losses/Value Loss": value}
        value, baseline = errors.sum(dim=(0, 2)) / steps
        stats = {"Losses/Value Loss": value, "Losses/Baseline Loss": baseline}
        return [0.5 * value + 0.25 * baseline], stats

    def _log_probs(self, encoded: Any, rows: Rows) -> tuple[Any, Any]:
        choices = rows.of(rows.rollout.choices)
        if self._memory:
            memory = choices[:: self._length, None, self._layout.memory]
            encoded, _ = networks.remember(self._actor.network_body.lstm, encoded, memory)
        return networks.log_probs_and_entropy(
            self._actor, encoded.squeeze(1), choices, self._layout
        )

    def _current_log_probs(self, rollout: Rollout) -> Any:
        def of_piece(piece: Any) -> Any:
            rows = Rows(rollout, piece.flatten())
            return self._log_probs(networks.encode_sequences(self._actor.network_body, rows), rows)[
                0
            ]

        sequences = rollout.upload(rollout.sequences(self._length))
        pieces = sequences.split(max(1, self._piece_rows(rollout, passes=1) // self._length))
        log_probs = torch.zeros_like(rollout.choices[:, self._layout.log_probs])
        log_probs[sequences.flatten()] = torch.cat(self._updater.evaluate(of_piece, pieces))
        return log_probs

    def _estimate_values(self, rollout: Rollout) -> tuple[Any, Any]:
        """With the critic as it is now, and not as it was when the steps were played."""
        body, everything = (
            self._critic.network_body,
            torch.arange(rollout.size, device=rollout.device),
        )

        def of_piece(index: Any) -> Any:
            encoded = networks.encode(body, rows := Rows(rollout, index))
            return encoded if self._memory else networks.values(self._critic, encoded, rows)

        pieces = everything.split(self._piece_rows(rollout, 1 + rollout.groupmates))
        values, memory = torch.cat(self._updater.evaluate(of_piece, pieces)), None
        if self._memory:
            outputs, memory = self._memory.run(body.lstm, values)
            values = networks.values(self._critic, outputs, Rows(rollout, everything))
        means = values.index_select(0, rollout.steps).mean(dim=0).cpu().tolist()
        for estimate, of_signals in zip(("Value", "Baseline"), means, strict=False):
            for signal, mean in zip(
                self._optimizer.reward_signals.values(), of_signals, strict=True
            ):
                self._add_stat(signal, f"{estimate} Estimate", mean)
        return values, memory

    def _returns(self, rollout: Rollout, rewards: Any, values: Any) -> Any:
        """Lambda returns. A cut or a time limit is not an ending: the next state's value counts."""
        signals, table = self._optimizer.reward_signals.values(), rollout.trajectories
        gammas = rollout.upload(np.array([each.gamma for each in signals], np.float32))
        heeds_done = rollout.upload(
            np.array([not each.ignore_done for each in signals], np.float32)
        )
        ended = table["done"] & ~table["interrupted"] & (table["group_done"] | (not self._is_poca))
        continues = 1 - rollout.marks(rollout.host_last[ended] - 1)[:, None] * heeds_done
        is_step = rollout.is_step[:, None]
        sums = (rewards + gammas * continues * values.roll(-1, 0) - values) * is_step
        # Each round doubles how many later steps every row's sum includes.
        decays, reach = gammas * self._settings.lambd * is_step, 1
        while reach < table["length"].max():
            sums = sums + decays * sums.roll(-reach, 0)
            decays, reach = decays * decays.roll(-reach, 0), 2 * reach
        return values + sums

    def _shuffled(self, sequences: Any, count: int, size: int) -> Any:
        """`count` minibatches of `size` sequences, for each epoch."""
        epochs = range(self._settings.num_epoch)
        orders = [np.random.permutation(len(sequences))[: count * size] for _ in epochs]
        return sequences[np.concatenate(orders).reshape(-1, size)]

    def _schedules(self) -> dict[str, float]:
        optimizer, step = self._optimizer, self._trainer.get_step
        return {
            "Policy/Learning Rate": optimizer.decay_learning_rate.get_value(step),
            "Policy/Epsilon": optimizer.decay_epsilon.get_value(step),
            "Policy/Beta": optimizer.decay_beta.get_value(step),
        }

    def _piece_rows(self, rollout: Rollout, passes: int) -> int:
        pixel_values = sum(frames[0].numel() for frames in rollout.frames if frames.dim() == 4)
        return piece_rows(rollout.device, passes * pixel_values)

    def _report_explained_variance(self, returns: Any, values: Any) -> None:
        unexplained = (returns - values).var(correction=0) / returns.var(correction=0).clamp(
            min=1e-12
        )
        self._trainer.stats_reporter.add_stat("Policy/Explained Variance", 1 - float(unexplained))

    def _add_stat(self, signal: Any, what: str, value: float) -> None:
        self._trainer.stats_reporter.add_stat(f"Policy/{signal.name.capitalize()} {what}", value)
