"""Changes the fleet record, then makes the group agree with it: deadline first, capacity second.

There is no controller. Each laptop and host has a reconciler, and may be cut off at any point.
A bare host uses this, so it needs no library.
"""

import time
from collections.abc import Callable
from typing import Protocol

from longrein.aws.group import AutoScalingGroup
from longrein.fleet.budget import (
    ACTIVITY_LOOKBACK_SECONDS,
    ASG_LAG_SECONDS,
    DEADLINE_SLACK_SECONDS,
    FIRST_REPORT_SECONDS,
    SILENT_SECONDS,
    deadline_for,
    with_hosts_synced,
)
from longrein.fleet.demand import hosts_wanted
from longrein.fleet.record import AsgState, Fleet
from longrein.fleet.scheduler import HostReport, with_report

LEAVING_POLLS, POLL_SECONDS = 10, 2

Change = Callable[[Fleet, float], Fleet]


class FleetStore(Protocol):
    def read(self) -> Fleet: ...

    def update(self, change: Callable[[Fleet], Fleet]) -> Fleet:
        """Compare and swap. `change` must be idempotent: it runs again if a response is lost."""


def unchanged(fleet: Fleet, now: float) -> Fleet:
    return fleet


class Reconciler:
    def __init__(
        self,
        fleet_store: FleetStore,
        group: AutoScalingGroup,
        sleep: Callable[[float], None] = time.sleep,
    ) -> None:
        self.fleet_store = fleet_store
        self.group = group
        self._sleep = sleep
        self._observed_at: float | None = None
        self._deadline_set = (0.0, 0.0)  # the deadline that AWS was last given, and when

    def observe(self) -> tuple[Fleet, AsgState]:
        """The record, brought up to date with the group. Writes nothing."""
        fleet = self.fleet_store.read()
        asg = self.group.describe(fleet.observed_at - ACTIVITY_LOOKBACK_SECONDS)
        return with_hosts_synced(fleet, asg), asg

    def update_record(self, change: Change = unchanged) -> tuple[Fleet, AsgState]:
        """Change the record, and leave the group alone."""
        if self._observed_at is None:
            self._observed_at = self.fleet_store.read().observed_at
        asg = self.group.describe(self._observed_at - ACTIVITY_LOOKBACK_SECONDS)
        fleet = self.fleet_store.update(lambda f: change(with_hosts_synced(f, asg), asg.at))
        self._observed_at = fleet.observed_at
        return fleet, asg

    def reconcile(self, change: Change = unchanged, *, resume_launching: bool = True) -> Fleet:
        """Change the record, and make sure that the hosts it needs are coming. Idempotent.

        AWS suspends launching after a day of failures. A user may resume it; a host may not.
        """
        self._deadline_set = (0.0, 0.0)
        fleet, asg = self._update_with_deadline(change)
        if not asg.desired and fleet.first_report_due_at is None and hosts_wanted(fleet):
            # AWS was replacing no host, so this is a first launch.
            fleet, asg = self._update_with_deadline(
                lambda f, now: f.replace(first_report_due_at=now + FIRST_REPORT_SECONDS)
            )
        removed: set[str] = set()
        due_at = fleet.first_report_due_at  # a leaving host of an older longrein drops it
        # A leaving host is about to lower the capacity, which would undo a raise made before it.
        for polls_left in reversed(range(LEAVING_POLLS + ASG_LAG_SECONDS // POLL_SECONDS)):
            leaving = _leaving(fleet, asg)
            if not leaving or not polls_left:
                break
            if polls_left <= ASG_LAG_SECONDS // POLL_SECONDS and leaving[0] not in removed:
                self._remove(leaving[0], asg)
                removed.add(leaving[0])
            self._sleep(POLL_SECONDS)
            fleet, asg = self._update_with_deadline(
                lambda f, _: f.replace(first_report_due_at=f.first_report_due_at or due_at)
            )
        if resume_launching and asg.launching_suspended:
            self.group.resume_launching()  # AWS suspends it after a day of failed launches
        return self._apply(fleet, asg)

    def report(
        self, report: HostReport, before_leaving: Callable[[Fleet], None] = lambda fleet: None
    ) -> tuple[Fleet, AsgState]:
        """Apply a host's report. The returned record says what the host is to do.

        A host that is to leave is terminated here, so this call may never return.
        """
        fleet, asg = self._update_with_deadline(lambda fleet, now: with_report(fleet, report, now))
        if report.host in _leaving(fleet, asg):
            try:
                before_leaving(fleet)
            finally:
                self._remove(report.host, asg)
                # A laptop may have queued a run and gone offline, so restore the capacity.
                self.reconcile(resume_launching=False)
        elif report.host in asg.alive:
            self._apply(fleet, asg)
        return fleet, asg

    def _update_with_deadline(self, change: Change) -> tuple[Fleet, AsgState]:
        def with_deadline(fleet: Fleet, now: float) -> Fleet:
            fleet = change(fleet, now)
            return fleet.replace(deadline=deadline_for(fleet, now))

        return self.update_record(with_deadline)

    def _apply(self, fleet: Fleet, asg: AsgState) -> Fleet:
        # What was just done may have overwritten the changes of a laptop that asked since.
        while (
            self._apply_once(fleet, asg)
            and self.fleet_store.read().host_requested_at != fleet.host_requested_at
        ):
            self._deadline_set = (0.0, 0.0)
            fleet, asg = self._update_with_deadline(unchanged)
        return fleet

    def _apply_once(self, fleet: Fleet, asg: AsgState) -> bool:
        """False if there was nothing to do."""
        capacity = _capacity(fleet, asg)
        if not asg.exists or not (capacity or asg.desired):
            return False
        if fleet.deadline < asg.at + DEADLINE_SLACK_SECONDS:  # too near to be scheduled
            self.group.set_capacity(0)
            return True
        set_to, set_at = self._deadline_set
        stale = max(abs(fleet.deadline - set_to), asg.at - set_at) > DEADLINE_SLACK_SECONDS
        if stale or capacity > asg.desired:
            self.group.set_deadline(fleet.deadline)
            self._deadline_set = (fleet.deadline, asg.at)
        for host in fleet.live_hosts:
            limit = ASG_LAG_SECONDS if host.phase == "leaving" else SILENT_SECONDS
            if host.id in asg.alive and asg.at - host.seen_at > limit:
                needed = hosts_wanted(fleet) >= len(asg.alive) and not fleet.launch_blocker
                replace = needed and host.phase != "leaving"
                self.group.terminate(host.id, replace=replace or not asg.desired)
                if not replace:
                    return True  # that changed the capacity, which the next report corrects
        if capacity != asg.desired:
            self.group.set_capacity(capacity)
        return stale or capacity != asg.desired

    def _remove(self, instance: str, asg: AsgState) -> None:
        # AWS refuses to lower a capacity that is at its minimum.
        self.group.terminate(instance, replace=not asg.desired)


def _leaving(fleet: Fleet, asg: AsgState) -> list[str]:
    return [
        host.id for host in fleet.live_hosts if host.phase == "leaving" and host.id in asg.alive
    ]


def _capacity(fleet: Fleet, asg: AsgState) -> int:
    if _leaving(fleet, asg):
        return asg.desired
    wanted = min(hosts_wanted(fleet), asg.desired) if fleet.launch_blocker else hosts_wanted(fleet)
    # If the capacity fell below the number of live hosts, AWS would choose which one to end.
    return max(wanted, min(len(asg.alive), asg.desired))
