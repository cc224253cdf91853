"""The pipeline's actor and learners beside mlagents' own, on the same random steps."""

import copy
import dataclasses
from functools import partial
from pathlib import Path

import numpy as np
import torch
from messages import brain, floats, picture
from mlagents.plugins.trainer_type import register_trainer_plugins
from mlagents.trainers.buffer import BufferKey, RewardSignalUtil
from mlagents.trainers.settings import RunOptions
from mlagents_envs.communicator_objects.agent_info_pb2 import AgentInfoProto
from mlagents_envs.rpc_utils import behavior_spec_from_proto
from six_players import make_trainer

from trainer_image.mlagents.lean import patches
from trainer_image.mlagents.lean.buffer import Buffer
from trainer_image.mlagents.lean.exact.trajectory import StockTrajectory
from trainer_image.mlagents.lean.layout import Layout
from trainer_image.mlagents.lean.pipeline import updater as updating
from trainer_image.mlagents.lean.pipeline.acting_model import ActingModel
from trainer_image.mlagents.lean.pipeline.actor import Actor
from trainer_image.mlagents.lean.pipeline.adam import Adam, trainable
from trainer_image.mlagents.lean.pipeline.chunk import pack
from trainer_image.mlagents.lean.pipeline.messages import Role
from trainer_image.mlagents.lean.pipeline.on_policy import OnPolicyLearner
from trainer_image.mlagents.lean.pipeline.policy_file import PolicyWriter
from trainer_image.mlagents.lean.pipeline.sac import SacLearner
from trainer_image.mlagents.lean.pipeline.threads import LearnerThreads
from trainer_image.mlagents.lean.recorder import Recorder

SENSORS = {
    "vector": lambda: floats(np.zeros(8)),
    "empty": lambda: floats(np.zeros(0)),
    "camera": lambda: picture([np.zeros((20, 20, 3))], (3, 20, 20)),
    "entities": lambda: floats(np.zeros((3, 2)), dimension_properties=[4, 1]),
    "goal": lambda: floats(np.zeros(2), observation_type=1),
}
ACTIONS = {"continuous": (2, ()), "discrete": (0, (3, 2)), "hybrid": (2, (3,))}
GROUPS = {0: 1, 1: 1, 2: 1, 3: 2, 4: 2, 5: 0}  # of each agent


class Job:
    """A trainer, its pipelined learner, and an environment whose steps are random."""

    def __init__(
        self, folder, settings, sensors=("vector",), actions="hybrid", precision="float32"
    ):
        register_trainer_plugins()
        patches.install(print)
        self.rng, self.folder = np.random.default_rng(0), Path(folder)
        info = AgentInfoProto(observations=[SENSORS[name]() for name in sensors])
        self.spec = behavior_spec_from_proto(brain(*ACTIONS[actions]), info)
        self.settings = RunOptions.from_dict({"behaviors": {"A": settings}}).behaviors["A"]
        self.type = self.settings.trainer_type
        self.trainer = self.new_trainer()
        self.layout = Layout(self.spec, self.trainer.policy.m_size)
        shake(self.trainer, 0.05)
        for normalizer in normalizers(self.trainer):
            normalizer.update(
                torch.linspace(-1, 3, 20)[:, None].expand(-1, len(normalizer.running_mean))
            )
        self.minibatches_begun = 0
        self.updater = updating.Updater(LearnerThreads(), precision, self._count_minibatch)
        self.learner = self.new_learner()

        self.model = ActingModel(self.trainer.policy)
        self.file = PolicyWriter(
            self.folder / "policy", self.model.with_weights(self.trainer.policy.actor)
        )
        self.length, horizon = self.trainer.policy.sequence_length, self.settings.time_horizon
        role = Role(
            str(self.file.path),
            True,
            horizon,
            self.length,
            1,
            self.layout.memory_size,
            self.type == "sac",
            False,
            True,
        )
        self.actor = Actor(role, self.layout, self.rng)
        self.recorder, self._decisions = Recorder(self.layout.memory_size, horizon), None

    def new_trainer(self):
        trainer, _ = make_trainer(copy.deepcopy(self.settings), self.spec, str(self.folder))
        trainer.update_buffer = Buffer(keeps_groupmates=self.type == "poca")
        for signal in trainer.optimizer.reward_signals.values():
            signal._has_updated_once = True
        return trainer

    def new_learner(self):
        learner = SacLearner if self.type == "sac" else OnPolicyLearner
        return learner(self.trainer, self.layout, self.updater)

    def play(self, ticks):
        """Agents decide at different times, and end alone or with their group."""
        for _ in range(ticks):
            over = [group for group in (1, 2) if self.rng.random() < 0.06]
            ending = [a for a, group in GROUPS.items() if group in over or self.rng.random() < 0.04]
            ended = [self._report(agent, self.rng.random() < 0.3) for agent in ending]
            asking = [self._report(a, self._forbidden()) for a in GROUPS if self.rng.random() < 0.9]
            self.recorder.record(self._decisions, asking, ended)
            self._decisions = self.actor.act(self.recorder, asking)[1]

    def cut(self):
        self.recorder.cut(self.length, 1)
        trajectories = self.recorder.take()
        played = [(each, 0) for each in trajectories]
        return trajectories, pack(
            played, self.layout, 0, (0, 0), keeps_groupmates=self.type == "poca"
        )

    def freeze_normalizers(self, trainer):
        for normalizer in normalizers(trainer):
            normalizer.update = lambda values: None

    def _count_minibatch(self):
        self.minibatches_begun += 1

    def _forbidden(self):
        return b"".join(b"\0" + bytes(self.rng.random(n - 1) < 0.3) for n in self.layout.branches)

    def _report(self, agent, last):
        seen = tuple(
            self.rng.integers(256, size=shape, dtype=np.uint8).tobytes()
            if len(shape) == 3
            else self.rng.standard_normal(shape, np.float32).tobytes()
            for shape in self.layout.shapes
        )
        return agent, seen, self.rng.normal(), GROUPS[agent], self.rng.normal(), last


def modules(trainer):
    parts = dict(trainer.model_saver.modules)
    if hasattr(trainer.optimizer, "_log_ent_coef"):
        parts["coefficients"] = trainer.optimizer._log_ent_coef
    return {name: part for name, part in parts.items() if isinstance(part, torch.nn.Module)}


def normalizers(trainer):
    found = (each for part in modules(trainer).values() for each in part.modules())
    return [each for each in found if type(each).__name__ == "Normalizer"]


def parameters(trainer):
    return {
        f"{owner}.{name}": each
        for owner, part in modules(trainer).items()
        for name, each in part.named_parameters()
    }


def shake(trainer, size):
    torch.manual_seed(1)
    for parameter in trainable(*modules(trainer).values()):
        parameter.data += size * torch.randn_like(parameter) / parameter[0].numel() ** 0.25


def copy_weights(source, target):
    for name, part in modules(target).items():
        part.load_state_dict(modules(source)[name].state_dict())


def seed():
    torch.manual_seed(2), np.random.seed(2)


def our_gradients(job, tasks_and_minibatches):
    names, found = {id(each): name for name, each in parameters(job.trainer).items()}, {}
    for task, minibatch, steps in tasks_and_minibatches:
        seed()
        gradients, _ = job.updater.gradients(task, minibatch, steps, cores=2)
        own = [names[id(each)] for _, group in task.groups for each in group]
        found |= dict(zip(own, gradients, strict=True))
    return found


def stock_gradients(trainer, minibatch):
    """Read at each optimizer's step, which is not taken."""
    names, found = {id(each): name for name, each in parameters(trainer).items()}, {}

    def read(optimizer):
        for parameter in optimizer.param_groups[0]["params"]:
            if parameter.grad is not None and parameter.numel():
                found[names[id(parameter)]] = parameter.grad.clone()

    step, torch.optim.Adam.step = torch.optim.Adam.step, read
    seed()
    trainer.optimizer.update(minibatch, 0)
    for signal in (
        trainer.optimizer.reward_signals.values()
        if trainer.parameters.trainer_type != "sac"
        else ()
    ):
        seed()
        signal.update(minibatch)
    torch.optim.Adam.step = step
    return found


def gaps(ours, theirs):
    """For each network: the error's norm over the gradient's."""
    assert not any(ours[name].any() for name in ours.keys() - theirs.keys())
    errors = {}
    for owner in {name.partition(".")[0] for name in theirs}:
        own = [name for name in theirs if name.partition(".")[0] == owner]
        a, b = (torch.cat([side[name].flatten() for name in own]) for side in (ours, theirs))
        errors[owner] = float((a - b).norm() / b.norm())
    return errors


def compare_gradients(folder, settings, piece_rows=None, **shape):
    """From acting to the gradient of a minibatch that holds the whole rollout."""
    job = Job(folder, settings, **shape)
    updating.CPU_PIECE_ROWS = piece_rows or 10**6
    updating.MIN_PIECE_ROWS = 10**6
    job.play(24)
    trajectories, chunk = job.cut()
    stock = job.new_trainer()
    for trainer in (job.trainer, stock):
        job.freeze_normalizers(trainer)
    job.learner.add(chunk)
    if job.type == "sac":
        return compare_sac(job, stock, trajectories)
    rollout = job.learner.take_rollout()
    targets = job.learner.targets(rollout, job.learner.rewards(rollout))
    copy_weights(job.trainer, stock)
    process(job, stock, trajectories)

    batch = stock.update_buffer.rows(np.arange(stock.update_buffer.num_experiences))
    real = batch[BufferKey.MASKS] == 1
    raw = batch[BufferKey.ADVANTAGES]
    batch[BufferKey.ADVANTAGES] = (raw - raw[real].mean()) / raw[real].std()
    shake(job.trainer, 0.3)  # so far that the clipping matters
    copy_weights(job.trainer, stock)
    sequences, steps = (
        torch.as_tensor(rollout.sequences(job.length)),
        torch.tensor(float(real.sum())),
    )
    tasks = job.learner.tasks(rollout, targets)
    count = 1 if job.trainer.optimizer.critic is job.trainer.policy.actor else 2
    whole = [sequences] * count + [rollout.steps[:, None]] * (len(tasks) - count)
    ours = our_gradients(
        job, [(task, rows, steps) for task, rows in zip(tasks, whole, strict=True)]
    )
    return gaps(ours, stock_gradients(stock, batch))


def process(job, stock, trajectories):
    """With mlagents' own code, but with a critic memory for each agent."""
    optimizer = stock.optimizer
    method = (
        "get_trajectory_and_baseline_value_estimates"
        if job.type == "poca"
        else "get_trajectory_value_estimates"
    )
    estimate, episodes = getattr(optimizer, method), dict.fromkeys(GROUPS, 0)
    for each in trajectories:
        setattr(
            optimizer, method, partial(estimate, agent_id=f"{each.agent}/{episodes[each.agent]}")
        )
        stock._process_trajectory(StockTrajectory(each, 0, "A", job.layout))
        episodes[each.agent] += each.done
    stock.policy.set_step(0)


def compare_sac(job, stock, trajectories):
    copy_weights(job.trainer, stock)
    process(job, stock, trajectories)
    rows = np.arange(stock.update_buffer.num_experiences)
    batch = stock.update_buffer.rows(rows)
    for name, signal in stock.optimizer.reward_signals.items():
        batch[RewardSignalUtil.rewards_key(name)] = signal.evaluate(batch) * signal.strength
    task = job.learner.task(rows[None, :, None])
    return gaps(
        our_gradients(job, [(task, task.minibatches[0], len(rows))]), stock_gradients(stock, batch)
    )


def estimates_across_cuts(folder, settings, ticks):
    """By reward, which names a step: its value, the policy's drift, and its sequence's state."""
    job, found = Job(folder, settings), {}
    job.freeze_normalizers(job.trainer)
    for chunks in ticks:  # of one rollout
        for count in chunks:
            job.play(count)
            job.learner.add(job.cut()[1])
        rollout = job.learner.take_rollout()
        targets = job.learner.targets(rollout, job.learner.rewards(rollout))
        job.learner._memory.keep_open_episodes(rollout)
        drift = (targets.log_probs - rollout.choices[:, job.layout.log_probs]).abs().amax(dim=1)
        for sequence in rollout.sequences(job.length):
            start = float(targets.critic_memory[sequence[0]].sum())
            for place, row in enumerate(sequence):
                if rollout.host_is_step[row]:
                    name = str(rollout.host_rewards[row, 0])
                    assert name not in found
                    found[name] = [
                        float(targets.values[row].sum()),
                        float(drift[row]),
                        start,
                        place,
                    ]
    return found


def publish_after_update(folder, settings):
    """How far the workers' policy is from the learner's, before and after it is published."""
    job, distances = Job(folder, settings), []
    for publishes in (False, False, True):
        if publishes:
            job.file.write(job.model.with_weights(job.trainer.policy.actor))
            job.actor.refresh()
        job.play(2), job.cut(), job.play(30)
        job.learner.add(job.cut()[1])
        if not distances:
            job.learner.update()
            job.freeze_normalizers(job.trainer)
            distances.append(int(normalizers(job.trainer)[0].normalization_steps))
            continue
        rollout = job.learner.take_rollout()
        targets = job.learner.targets(rollout, job.learner.rewards(rollout))
        drift = (targets.log_probs - rollout.choices[:, job.layout.log_probs])[rollout.steps]
        distances.append(float(drift.abs().median()))
    return distances


def sampled_frequencies(folder, settings):
    """The frequencies and probabilities of the first branch, whose last action is forbidden."""
    job = Job(folder, settings, actions="discrete")
    shake(job.trainer, 1)
    job.file.write(job.model.with_weights(job.trainer.policy.actor))
    job.actor.refresh()
    _, (_, rows) = job.actor.act(job.recorder, [job._report(0, bytes([0, 0, 1, 0, 0]))] * 20_000)
    choices = job.layout.matrix(rows)
    picks, logs = (
        choices[:, job.layout.discrete][:, 0],
        choices[:, job.layout.discrete_log_probs][:, 0],
    )
    return [
        [float((picks == n).mean()) for n in range(3)],
        [float(np.exp(logs[picks == n][0])) for n in range(2)],
    ]


def fused_adam_beside_torchs():
    """After our steps, torch's own Adam loads the state and continues. Returns the gap."""
    torch.manual_seed(0)
    ours, theirs = [torch.ones(4, 3, 2, 2)], [torch.ones(4, 3, 2, 2)]
    optimizer, reference = torch.optim.Adam(ours), torch.optim.Adam(theirs, lr=0.01)
    adam = Adam([(optimizer, ours)], 0.01, fused=True)
    for number in range(5):
        gradient = torch.randn(4, 3, 2, 2).contiguous(memory_format=torch.channels_last)
        ours[0].grad = theirs[0].grad = gradient
        reference.step()
        if number < 4:
            adam.step([gradient])
    adam.finish()
    resumed = torch.optim.Adam(ours)
    resumed.load_state_dict(optimizer.state_dict())
    resumed.step()
    (group,) = optimizer.state_dict()["param_groups"]
    return [float((ours[0] - theirs[0]).abs().max()), group["fused"], group["capturable"]]


def self_check(folder, settings, fault):
    """Time is made to favor every option, except under the fault "slow"."""
    from trainer_image.mlagents.lean.pipeline import rollout, self_check

    job = Job(folder, settings, sensors=("camera",), precision="bfloat16")
    measure, convert = self_check._measure, rollout.as_input
    cost = 1 if fault == "slow" else -1
    self_check._measure = lambda *a: (measure(*a)[0], 10 + cost * len(job.updater.options.names()))
    if fault == "wrong":
        rollout.as_input = lambda stored, options: convert(stored, options) + options.channels_last
    if fault == "missing":
        del torch._fused_adam_
    job.play(30)
    job.learner.add(job.cut()[1])
    job.learner.update()
    return [
        job.updater.options.names(),
        sorted({str(p.dtype) for p in trainable(*modules(job.trainer).values())}),
    ]


def gradients_with_a_narrow_policy(folder, settings):
    """Whether they are finite when padding's action of zero is many sigmas from the mean."""
    job = Job(folder, settings, actions="continuous")
    job.trainer.policy.actor.action_model._continuous_distribution.log_sigma.data.fill_(-7)
    job.file.write(job.model.with_weights(job.trainer.policy.actor))
    job.actor.refresh()
    job.play(12)
    job.learner.add(job.cut()[1])
    rollout = job.learner.take_rollout()
    task = job.learner.tasks(rollout, job.learner.targets(rollout, job.learner.rewards(rollout)))[0]
    gradients, _ = job.updater.gradients(task, task.minibatches[0], task.steps[0])
    return all(bool(each.isfinite().all()) for each in gradients)


def with_and_without_autograd(folder, settings, log_sigma):
    """For the policy and the critic: each way's statistics, and the norm of each gradient."""
    job, found = Job(folder, settings), []
    job.trainer.policy.actor.action_model._continuous_distribution.log_sigma.data.fill_(log_sigma)
    job.file.write(job.model.with_weights(job.trainer.policy.actor))
    job.actor.refresh()
    job.freeze_normalizers(job.trainer)
    job.play(24)
    job.learner.add(job.cut()[1])
    rollout = job.learner.take_rollout()
    targets = job.learner.targets(rollout, job.learner.rewards(rollout))
    shake(job.trainer, 0.1 * np.exp(log_sigma))
    for task in job.learner.tasks(rollout, targets)[:2]:
        assert task.direct
        found.append([])
        for way in (task, dataclasses.replace(task, direct=None)):
            gradients, stats = way.gradients(task.minibatches[0], task.steps[0])
            norms = {str(number): float(each.norm()) for number, each in enumerate(gradients)}
            found[-1].append(norms | dict(zip(way.stat_names, stats.tolist(), strict=True)))
    return found


def weights_after_an_update(folder, settings, threaded):
    """With threads, each task and each piece has one."""
    job = Job(folder, settings)
    updating.CPU_PIECE_ROWS, job.updater._threads.cores = 20, 2
    updating.MULTIPLICATIONS_FOR_A_THREAD = 0.5 if threaded else 10**12
    job.updater._threads.plan = lambda *_, **__: None
    job.updater._checked = True
    job.play(20)
    job.learner.add(job.cut()[1])
    seed()
    job.learner.update()
    return [float(each.detach().double().sum()) for each in parameters(job.trainer).values()]
