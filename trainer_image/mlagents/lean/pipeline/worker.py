"""A worker's loop on the pipeline: it plays by itself, for as long as it holds grants."""

import math
import os
import time
from typing import Any

import numpy as np

from trainer_image.mlagents.cameras import is_camera, shows_a_picture
from trainer_image.mlagents.lean.decode import Report, Reports
from trainer_image.mlagents.lean.encode import Actions
from trainer_image.mlagents.lean.layout import Layout
from trainer_image.mlagents.lean.pictures import as_stored
from trainer_image.mlagents.lean.pipeline.actor import Actor
from trainer_image.mlagents.lean.pipeline.chunk import pack
from trainer_image.mlagents.lean.pipeline.heap import HeapTrimmer
from trainer_image.mlagents.lean.pipeline.messages import (
    Grant,
    GrantRequest,
    NewBehaviors,
    Played,
    Role,
    Setup,
    Status,
)
from trainer_image.mlagents.lean.recorder import Decisions, Recorder, Trajectory
from trainer_image.mlagents.lean.worker import Worker

STATUS_SECONDS = 0.25
# The learner waits for every grant, so one whose agents have left the scene is given back. Agents
# that decide seldom are waited for several times as long as they have ever taken.
MIN_ABSENCE_SECONDS, USUAL_GAPS_IN_AN_ABSENCE = 10, 5


class Team:
    """The agents of one behavior id."""

    def __init__(self, behavior_id: str, spec: Any, role: Role, rng: Any) -> None:
        self.id, self.behavior, self.role = behavior_id, behavior_id.partition("?")[0], role
        self.layout = Layout(spec, role.memory_size)
        self.actor = Actor(role, self.layout, rng)
        self.recorder = Recorder(role.memory_size, role.time_horizon)
        self.decisions: Decisions | None = None
        self.lessons: list[int] = []  # in which each of the recorder's trajectories ended
        self.cameras = {i for i, each in enumerate(spec.observation_specs) if is_camera(each)}
        self.cameras_with_a_picture: set[int] = set()
        self.asked_at = self.longest_gap = 0.0  # in seconds of play

    def cut(self, lesson: int) -> list[tuple[Trajectory, int]]:
        self.recorder.cut(self.role.sequence_length, self.role.min_cut)
        trajectories, lessons = self.recorder.take(), self.lessons
        lessons += [lesson] * (len(trajectories) - len(lessons))
        self.lessons, self.recorder.step_count = [], 0
        return list(zip(trajectories, lessons, strict=True))

    def look_at_cameras(self, asking: list[Report]) -> None:
        for index in self.cameras - self.cameras_with_a_picture:
            shape, rows = self.layout.shapes[index], [report[1][index] for report in asking]
            if shows_a_picture(as_stored(rows, shape, math.prod(shape))):
                self.cameras_with_a_picture.add(index)


class Playing:
    def __init__(self, worker: Worker) -> None:
        self._worker = worker
        self._rng = np.random.default_rng([worker.seed % 2**32, worker.id])
        self._setup = Setup({}, {}, lesson=-1, resets=-1)
        self._must_reset = False
        self._teams: dict[str, Team] = {}
        self._grants: dict[str, int] = {}  # by behavior, the steps to play
        self._requested: set[str] = set()
        self._status, self._status_due_at = Status(), 0.0
        self._seconds_played = 0.0
        self._heap = HeapTrimmer()

    def run(self) -> None:
        self._obey(self._worker.receive())
        while True:
            if self._must_reset:
                self._must_reset = False
                self._teams.clear()
                reports = self._worker.player.reset()
            self._add_teams(reports)
            self._record(reports)
            if time.monotonic() >= self._status_due_at:
                self._send_status()
            for behavior in [each for each in self._grants if self._is_played_out(each)]:
                self._send_chunk(behavior)
            self._wait_for_grants(reports)
            if not self._must_reset:
                started = time.monotonic()
                reports = self._worker.player.advance(self._act(reports))
                self._seconds_played += time.monotonic() - started

    def _add_teams(self, reports: dict[str, Reports]) -> None:
        if len(reports) == len(self._teams):
            return
        specs = self._worker.player.behavior_specs
        if unknown := reports.keys() - self._setup.roles.keys():
            self._worker.send(NewBehaviors({name: specs[name] for name in unknown}))
            while not unknown <= self._setup.roles.keys():
                self._obey(self._worker.receive())
        for name in sorted(reports.keys() - self._teams.keys()):
            self._teams[name] = Team(name, specs[name], self._setup.roles[name], self._rng)
            self._teams[name].asked_at = self._seconds_played

    def _record(self, reports: dict[str, Reports]) -> None:
        status = self._status
        for name, (asking, ended) in reports.items():
            team = self._teams[name]
            recorder = team.recorder
            recorder.record(team.decisions, asking, ended)
            team.decisions = None
            if asking:
                team.longest_gap = max(team.longest_gap, self._seconds_played - team.asked_at)
                team.asked_at = self._seconds_played
                team.look_at_cameras(asking)
                status.decisions[name] = status.decisions.get(name, 0) + 1
            if not team.role.learns:
                recorder.take()
                status.opponent_steps[name] = (
                    status.opponent_steps.get(name, 0) + recorder.step_count
                )
                recorder.step_count = 0
            for each in recorder.trajectories[len(team.lessons) :]:
                team.lessons.append(self._setup.lesson)
                if each.done and each.group_done and not each.interrupted:
                    status.final_rewards.append((name, each.steps[-1][2] + each.steps[-1][3]))

    def _act(self, reports: dict[str, Reports]) -> dict[str, Actions]:
        actions = {}
        for name, (asking, _) in reports.items():
            if asking:
                team = self._teams[name]
                actions[name], team.decisions = team.actor.act(team.recorder, asking)
        return actions

    def _wait_for_grants(self, reports: dict[str, Reports]) -> None:
        while not self._must_reset:
            learning = {
                t.behavior for t in self._teams.values() if t.role.learns and reports[t.id][0]
            }
            missing = learning.difference(self._grants)
            for behavior in sorted(missing - self._requested):
                agents = sum(len(team.recorder.agents) for team in self._learners(behavior))
                self._worker.send(GrantRequest(behavior, agents))
                self._requested.add(behavior)
            if not missing and not self._worker.has_message():
                return
            self._obey(self._worker.receive())

    def _obey(self, message: Grant | Setup) -> None:
        if isinstance(message, Grant):
            self._requested.discard(message.behavior)
            self._grants[message.behavior] = message.steps
            for team in self._teams.values():
                team.actor.refresh()
            if not self._learners(message.behavior):  # they have stopped learning meanwhile
                self._send_chunk(message.behavior)
            return
        before, self._setup = self._setup, message
        if message.lesson != before.lesson or message.resets != before.resets:
            self._worker.set_parameters(message.samplers)
        self._must_reset |= message.resets != before.resets
        for behavior in list(self._grants):
            teams = self._learners(behavior)
            if self._must_reset or not all(message.roles[team.id].learns for team in teams):
                self._send_chunk(behavior)
        for team in self._teams.values():
            if team.role.learns and not message.roles[team.id].learns:
                team.role, team.lessons = team.role._replace(learns=False), []

    def _learners(self, behavior: str) -> list[Team]:
        return [t for t in self._teams.values() if t.behavior == behavior and t.role.learns]

    def _steps(self, behavior: str) -> int:
        return sum(team.recorder.step_count for team in self._learners(behavior))

    def _is_played_out(self, behavior: str) -> bool:
        return self._steps(behavior) >= self._grants[behavior] or all(
            self._seconds_played - team.asked_at
            > max(MIN_ABSENCE_SECONDS, USUAL_GAPS_IN_AN_ABSENCE * team.longest_gap)
            for team in self._learners(behavior)
        )

    def _send_chunk(self, behavior: str) -> None:
        del self._grants[behavior]
        chunk, teams = None, self._learners(behavior)
        if played := [each for team in teams for each in team.cut(self._setup.lesson)]:
            source, groups = (
                (os.getpid(), self._worker.player.resets),
                teams[0].role.keeps_groupmates,
            )
            chunk = pack(played, teams[0].layout, self._worker.id, source, keeps_groupmates=groups)
        del played
        self._worker.send(Played(behavior, chunk))
        self._send_status()
        if chunk and teams[0].layout.has_pictures:
            del chunk
            self._heap.trim_if_due()

    def _send_status(self) -> None:
        status, self._status = self._status, Status()
        status.stats = self._worker.take_stats()
        for team in self._teams.values():
            status.pending_steps[team.behavior] = self._steps(team.behavior)
            status.cameras_with_a_picture[team.id] = team.cameras_with_a_picture
            team.actor.refresh()
        self._worker.send(status)
        self._status_due_at = time.monotonic() + STATUS_SECONDS


def play(worker: Worker) -> None:
    Playing(worker).run()
