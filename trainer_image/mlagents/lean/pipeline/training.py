"""The pipeline's loop, in the main thread: take chunks, count them, update, publish the weights."""

import time
from functools import partial
from pathlib import Path
from typing import Any

from mlagents.trainers.buffer import BufferKey

from trainer_image.common.channel import Failure
from trainer_image.mlagents.behavior import Behavior
from trainer_image.mlagents.lean.layout import Layout
from trainer_image.mlagents.lean.pictures import as_floats
from trainer_image.mlagents.lean.pipeline import self_play, worker
from trainer_image.mlagents.lean.pipeline.acting_model import ActingModel
from trainer_image.mlagents.lean.pipeline.chunk import GROUP_REWARD, Chunk
from trainer_image.mlagents.lean.pipeline.collector import Collector
from trainer_image.mlagents.lean.pipeline.episodes import StepCounter, measure
from trainer_image.mlagents.lean.pipeline.heap import HeapTrimmer
from trainer_image.mlagents.lean.pipeline.messages import NewBehaviors, Role, Setup, Status
from trainer_image.mlagents.lean.pipeline.on_policy import OnPolicyLearner
from trainer_image.mlagents.lean.pipeline.policy_file import PolicyWriter
from trainer_image.mlagents.lean.pipeline.sac import SacLearner
from trainer_image.mlagents.lean.pipeline.store import RolloutStore, Sizes
from trainer_image.mlagents.lean.pipeline.threads import LearnerThreads
from trainer_image.mlagents.lean.pipeline.updater import Updater
from trainer_image.mlagents.lean.trainers import Trainers
from trainer_image.mlagents.lean.worker import Exited
from trainer_image.mlagents.lean.workers import Workers
from trainer_image.mlagents.player import POLL_SECONDS
from trainer_image.mlagents.session import Session

# mlagents judges a lesson at every step of an environment, and smooths the reward each time.
LESSON_CHECKS = 8


class Learning:
    """One behavior's parts."""

    def __init__(
        self, behavior: Behavior, session: Session, trainers: Trainers, threads: LearnerThreads
    ) -> None:
        self.behavior, trainer = behavior, behavior.trainer
        policy, settings = trainer.policy, trainer.trainer_settings
        self.type: str = settings.trainer_type
        self.layout = Layout(policy.behavior_spec, policy.m_size)
        self._heap = HeapTrimmer()
        self.updater = Updater(threads, session.request.precision, self._between_minibatches)
        learner = SacLearner if self.type == "sac" else OnPolicyLearner
        self.learner = learner(trainer, self.layout, self.updater)
        rows, envs = self.learner.rollout_rows, session.request.envs
        sizes = Sizes(rows, envs, settings.time_horizon, policy.sequence_length, self.type != "sac")
        self.store = RolloutStore(sizes, trainer.get_max_steps + 1 - trainer.get_step)
        report_lessons = partial(trainers.report_lessons, [trainer])
        self.counter = StepCounter(trainer, report_lessons, groups=self.type == "poca")
        self.model = ActingModel(policy)

    def _between_minibatches(self) -> None:
        self.behavior.between_minibatches()
        if self.layout.has_pictures:
            self._heap.trim_if_due()


class PipelinedTraining:
    play = staticmethod(worker.play)

    def __init__(self, session: Session, workers: Workers) -> None:
        self.waiting_seconds, self.explain = 0.0, workers.explain
        self._session, self._workers, self._trainers = session, workers, Trainers(session)
        self._threads = LearnerThreads()
        self._learning: dict[str, Learning] = {}
        # The weights that are being learned, by behavior; and self-play's opponents, by its ids.
        self._policies: dict[str, PolicyWriter] = {}
        self._opponents: dict[str, PolicyWriter] = {}
        self._lesson = self._resets = 0
        self._playing_since: float | None = None  # in `waiting_seconds`
        self._collector = Collector(workers, self._read_status)
        self._lock = self._collector.lock

    def start(self) -> None:
        with self._lock:
            self._set_up_workers()

    def advance(self) -> None:
        self._wait_for_work()
        self._read_inbox()
        for learning in self._learning.values():
            self._take_chunks(learning)
            self._update_if_ready(learning)
            self._advance_trainer(learning)
        self._follow_lessons()

    def pending_steps(self) -> dict[str, int]:
        with self._lock:
            return self._collector.pending_steps()

    def inspect(self) -> None:
        """Only the first decision is waited for here. After it, the runner detects stalls."""
        timeout = self._session.request.timeout_seconds
        waited = 0 if self._playing_since is None else self.waiting_seconds - self._playing_since
        if not self._learning and waited > timeout:
            raise Failure("no_decisions", f"{timeout} s")

    def _wait_for_work(self) -> None:
        with self._lock:
            self._set_up_workers()  # a behavior may have finished, or its team's turn ended
            stores = self._collector.stores.values()
            self._collector.break_deadlock()
            started = time.monotonic()
            self._lock.wait_for(
                lambda: self._collector.inbox or any(each.has_work for each in stores), POLL_SECONDS
            )
            self.waiting_seconds += min(time.monotonic() - started, 2 * POLL_SECONDS)

    def _read_inbox(self) -> None:
        while self._collector.inbox:
            worker_id, message = self._collector.inbox.popleft()
            if isinstance(message, NewBehaviors):
                with self._lock:
                    self._add_behaviors(message.specs)
                    self._set_up_workers()
            elif isinstance(message, Exited):
                if message.error and not self._learning:
                    raise message.error  # it has never worked
                self._workers.replace(worker_id, message.error)
                with self._lock:
                    self._collector.set_up_worker(worker_id)
            else:
                raise message

    def _take_chunks(self, learning: Learning) -> None:
        trainer = learning.behavior.trainer
        with self._lock:
            chunks = learning.store.take()
        interval = trainer.trainer_settings.checkpoint_interval
        intervals_before = trainer.get_step // interval
        for chunk in chunks:
            self._inspect_chunk(learning, chunk)
            learning.learner.add(chunk)
            learning.counter.count(chunk, self._lesson)
        if trainer.get_step // interval > intervals_before and trainer.should_still_train:
            self._session.saver.interval_checkpoint(learning.behavior)

    def _update_if_ready(self, learning: Learning) -> None:
        behavior, trainer = learning.behavior, learning.behavior.trainer
        with self._lock:
            if not learning.store.is_ready:
                return
            lag = learning.store.begin_update()
        # As in mlagents, a buffer that passes max_steps is not learned from. SAC catches up.
        is_due = trainer.should_still_train or not learning.store.sizes.on_policy
        if is_due and behavior.run_update(learning.learner.update):
            trainer.stats_reporter.add_stat("Policy/Lag", lag)
            self._session.optimizations = learning.updater.options.names()
            self._policies[behavior.name].write(learning.model.with_weights(trainer.policy.actor))
            for queue in trainer.policy_queues if behavior.ghost else ():
                queue.put(trainer.policy)
        with self._lock:
            learning.store.end_update()
            self._collector.send_grants()

    def _advance_trainer(self, learning: Learning) -> None:
        """Lets mlagents keep self-play's snapshots and turns."""
        if ghost := learning.behavior.ghost:
            with self._lock:
                ghost.advance()
                self._publish_opponents()

    def _follow_lessons(self) -> None:
        changes = [self._trainers.update_lessons() for _ in range(LESSON_CHECKS)]
        self._lesson += any(each.new_lesson for each in changes)
        self._resets += any(each.must_reset for each in changes)

    def _set_up_workers(self) -> None:
        self._resets += self._session.factory.ghost_controller.should_reset()
        roles = {name: self._role(name) for name in self._trainers.managers}
        samplers = self._session.lessons.get_current_samplers()
        self._collector.set_up(Setup(roles, samplers, self._lesson, self._resets))
        self._collector.send_grants()

    def _role(self, behavior_id: str) -> Role:
        learning = self._learning_of(behavior_id)
        behavior, sizes = learning.behavior, learning.store.sizes
        is_opponent = behavior.ghost and not self_play.is_learning(behavior.ghost, behavior_id)
        # An opponent has a file of its own, so its actions can never be taken for the learner's.
        policy = self._opponents[behavior_id] if is_opponent else self._policies[behavior.name]
        return Role(
            policy_path=str(policy.path),
            learns=not is_opponent and behavior.trainer.should_still_train,
            time_horizon=sizes.time_horizon,
            sequence_length=sizes.sequence_length,
            min_cut=sizes.min_cut,
            memory_size=learning.layout.memory_size,
            squashes=learning.type == "sac",
            deterministic=behavior.trainer.policy.network_settings.deterministic,
            keeps_groupmates=learning.type == "poca",
        )

    def _add_behaviors(self, specs: dict[str, Any]) -> None:
        for behavior_id in self._trainers.add(specs, share_policy=True):
            name, policy = (
                behavior_id.partition("?")[0],
                self._trainers.managers[behavior_id].policy,
            )
            behavior = self._session.saver.behaviors[name]
            if name not in self._learning:
                learning = Learning(behavior, self._session, self._trainers, self._threads)
                self._learning[name], self._collector.stores[name] = learning, learning.store
                self._policies[name] = self._new_policy_file(name, behavior.trainer.policy)
            if behavior.ghost:
                self._opponents[behavior_id] = self._new_policy_file(name, policy)
            self._session.watch_cameras(behavior_id, policy, by_hook=False)

    def _new_policy_file(self, name: str, policy: Any) -> PolicyWriter:
        number = len(self._policies) + len(self._opponents)
        path = Path(self._session.request.saves, "policies", str(number))
        return PolicyWriter(path, self._learning[name].model.with_weights(policy.actor))

    def _publish_opponents(self) -> None:
        for behavior_id, file in self._opponents.items():
            if self._trainers.take_new_policy(behavior_id):
                actor = self._trainers.managers[behavior_id].policy.actor
                file.write(self._learning_of(behavior_id).model.with_weights(actor))

    def _inspect_chunk(self, learning: Learning, chunk: Chunk) -> None:
        behavior, shapes = learning.behavior, learning.layout.shapes
        self._trainers.report_floats(behavior.name, shapes, (f[0].nbytes for f in chunk.frames))
        # SAC's steps are sampled as they go into its buffer.
        statistics, samples = behavior.measurer.statistics, learning.type != "sac"
        measure(statistics, chunk, learning.layout.continuous, samples=samples)
        pictures = [frames for frames in chunk.frames if frames.ndim == 4]
        if pictures and behavior.frames.is_due:
            behavior.frames.save(as_floats(pictures[0][len(pictures[0]) // 2]))
        if learning.type != "poca":
            rewards = {BufferKey.GROUP_REWARD: chunk.rewards[:, GROUP_REWARD]}
            behavior.trainer._warn_if_group_reward(rewards)

    def _read_status(self, worker_id: int, status: Status) -> None:
        """Runs in the collector's thread."""
        if self._playing_since is None:
            self._playing_since = self.waiting_seconds
        for behavior_id, decisions in status.decisions.items():
            if camera := self._session.cameras.get(behavior_id):
                camera.record(decisions, status.cameras_with_a_picture.get(behavior_id, ()))
        for behavior_id in status.cameras_with_a_picture if status.stats else ():
            self._trainers.managers[behavior_id].record_environment_stats(status.stats, worker_id)
        for behavior_id, reward in status.final_rewards:
            ghost = self._learning_of(behavior_id).behavior.ghost
            if ghost and self_play.is_learning(ghost, behavior_id):
                self_play.rate_game(ghost, reward)
        for behavior_id, steps in status.opponent_steps.items():
            ghost = self._learning_of(behavior_id).behavior.ghost
            if ghost and not self_play.is_learning(ghost, behavior_id):
                self_play.count_opponent_steps(ghost, steps)
        self._publish_opponents()

    def _learning_of(self, behavior_id: str) -> Learning:
        return self._learning[behavior_id.partition("?")[0]]
