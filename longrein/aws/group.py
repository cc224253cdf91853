"""Reads and changes the Auto Scaling group. A bare host uses this, so it needs no library."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any

from longrein.fleet.budget import ASG_LAG_SECONDS, DEADLINE_TRIES
from longrein.fleet.record import AsgState, InstanceLifetime

DEADLINE_ACTION = "longrein-deadline"
BEING_DELETED = "Delete in progress"
_INSTANCE = re.compile(r"(Launching|Terminating)\b.*?\b(i-[0-9a-f]+)")


class AutoScalingGroup:
    def __init__(self, client: Any, name: str) -> None:
        """`client` is boto3's, or the bare host's, whose values are all strings."""
        self._client = client
        self.name = name

    def describe(self, since: float) -> AsgState:
        answer = self._client.describe_auto_scaling_groups(AutoScalingGroupNames=[self.name])
        now = parsedate_to_datetime(answer["ResponseMetadata"]["HTTPHeaders"]["date"]).timestamp()
        groups = answer["AutoScalingGroups"]
        return parse_asg_state(groups[0] if groups else None, list(self._activities(since)), now)

    def set_deadline(self, at: float) -> None:
        """AWS refuses a time that an action already has, so it may be set a little earlier."""
        for sooner in range(DEADLINE_TRIES):
            start = datetime.fromtimestamp(at - sooner, UTC)
            try:
                self._client.put_scheduled_update_group_action(
                    AutoScalingGroupName=self.name,
                    ScheduledActionName=DEADLINE_ACTION,
                    StartTime=start.strftime("%Y-%m-%dT%H:%M:%SZ"),
                    DesiredCapacity=0,
                )
                return
            except Exception as error:
                if not _error_mentions(error, "AlreadyExists") or sooner == DEADLINE_TRIES - 1:
                    raise

    def set_capacity(self, hosts: int) -> None:
        """It waits for no cooldown."""
        self._client.set_desired_capacity(AutoScalingGroupName=self.name, DesiredCapacity=hosts)

    def terminate(self, instance: str, *, replace: bool) -> None:
        """AWS can refuse this as ScalingActivityInProgress, so it may have to be repeated."""
        self._client.terminate_instance_in_auto_scaling_group(
            InstanceId=instance, ShouldDecrementDesiredCapacity=not replace
        )

    def resume_launching(self) -> None:
        self._client.resume_processes(AutoScalingGroupName=self.name, ScalingProcesses=["Launch"])

    def _activities(self, since: float) -> Iterator[dict[str, Any]]:
        """Newest first."""
        page: dict[str, str] = {}
        while True:
            try:
                answer = self._client.describe_scaling_activities(
                    AutoScalingGroupName=self.name, IncludeDeletedGroups=True, MaxRecords=50, **page
                )
            except Exception as error:
                if _error_mentions(
                    error, "ValidationError", "not found"
                ):  # as before the first `up`
                    return
                raise
            for activity in answer["Activities"]:
                # Those still in progress come first, however old they are.
                if activity.get("EndTime") and _timestamp(activity["StartTime"]) < since:
                    return
                yield activity
            if not answer.get("NextToken"):
                return
            page = {"NextToken": answer["NextToken"]}


def parse_asg_state(
    group: dict[str, Any] | None, activities: list[dict[str, Any]], now: float
) -> AsgState:
    ended: dict[str, float] = {}
    launched, outcomes = {}, []
    for activity in activities:
        description = activity.get("Description") or ""
        failed = activity["StatusCode"] in ("Failed", "Cancelled")
        if description.startswith("Launching"):
            outcomes.append((activity.get("StatusMessage") or description) if failed else "")
        if match := _INSTANCE.match(description):
            if match[1] == "Launching":
                launched[match[2]] = _timestamp(activity["StartTime"])
                if failed:  # as with a disabled KMS key: the instance has an id, and is gone
                    end = activity.get("EndTime") or activity["StartTime"]
                    ended.setdefault(match[2], _timestamp(end))
            elif not failed:
                ended[match[2]] = _timestamp(activity["StartTime"])

    states = {i["InstanceId"]: i["LifecycleState"] for i in (group or {}).get("Instances") or ()}
    instances = {}
    for instance in {*launched, *ended, *states}:
        if instance in states:
            alive = instance not in ended and not states[instance].startswith("Terminat")
        else:
            alive = instance not in ended and now - launched[instance] < ASG_LAG_SECONDS
        instances[instance] = InstanceLifetime(alive, launched.get(instance), ended.get(instance))
    if group is None or group.get("Status") == BEING_DELETED:
        return AsgState(now, exists=False, instances=instances)
    suspended = {process["ProcessName"] for process in group.get("SuspendedProcesses") or ()}
    return AsgState(
        now,
        desired=int(group["DesiredCapacity"]),
        instances=instances,
        launch_error=outcomes[0] if outcomes else "",
        launching_suspended="Launch" in suspended,
    )


def _error_mentions(error: Exception, *words: str) -> bool:
    """The errors of the two clients have only their text in common, with AWS's code in it."""
    return all(word in str(error) for word in words)


def _timestamp(time: datetime | str) -> float:
    return (datetime.fromisoformat(time) if isinstance(time, str) else time).timestamp()
