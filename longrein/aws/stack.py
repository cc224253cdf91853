"""A stack: its names, its record, and how every command finds it without the Pulumi CLI."""

import functools
import hashlib
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from pydantic import Field

from longrein.aws.clients import Aws, explained_errors, ignoring
from longrein.aws.group import AutoScalingGroup
from longrein.aws.project import project_name
from longrein.aws.queue import BackendFleetStore
from longrein.aws.reconciler import Reconciler
from longrein.config.cloud_settings import CloudSettings
from longrein.config.jobfile import JobFile
from longrein.errors import UserError
from longrein.fleet.record import STACK_KEY, AsgState, Fleet, Limits
from longrein.sizing.catalog import extras_usd_per_hour
from longrein.sizing.choice import HostChoice
from longrein.store import Backend, open_store
from longrein.store.records import Record

DEFAULT_STACK = "dev"
NAME_PREFIX = "longrein-"
STACK_TAG = "longrein:stack"
_PLAIN_STACK = re.compile(r"[a-z0-9]([a-z0-9-]{0,18}[a-z0-9])?")


class MachineImage(Record):
    source: str  # the SSM parameter or the AMI id that was asked for
    id: str
    root_device: str
    least_gib: int


class StackRecord(Record):
    """What the last `up` made, as stored in the bucket. A new field must have a default."""

    pulumi_name: str
    choice: HostChoice
    machine_image: MachineImage
    disk_gib: int
    install_driver: bool
    spot: bool
    hosts: int
    forms_clusters: bool = False  # its firewall and its role allow it
    # As given to --set of `up`: those of `cloud`, and the others by the name of their job file.
    cloud_overrides: tuple[str, ...] = ()
    job_overrides: dict[str, tuple[str, ...]] = Field(default_factory=dict)

    def has_same_hosts(self, other: Self) -> bool:
        """Prices, and how the choice was reached, may differ."""

        def hosts_of(record: Self) -> tuple[object, ...]:
            machine = (record.choice.instances, record.choice.gpu, record.machine_image.id)
            disk = (record.disk_gib, record.choice.disk_mibps)
            return (*machine, *disk, record.install_driver, record.spot, record.hosts)

        return hosts_of(self) == hosts_of(other)

    @property
    def extras_usd_per_hour(self) -> float:
        """For a host's disk and its address."""
        return extras_usd_per_hour(self.disk_gib, self.choice.disk_mibps)

    @property
    def max_usd_per_hour(self) -> float:
        on_demand = max(self.choice.on_demand_usd_per_hour.values()) + self.extras_usd_per_hour
        return max(self.choice.usd_per_hour, on_demand)

    def limits(self, cloud: CloudSettings) -> Limits:
        return Limits(
            total_budget_usd=cloud.total_budget,
            max_usd_per_hour=self.max_usd_per_hour,
            max_hosts=self.hosts,
            idle_seconds=cloud.idle_minutes * 60,
        )


class NoStack(UserError):
    pass


@dataclass(frozen=True)
class Stack:
    aws: Aws
    project: str
    pulumi_name: str
    settings: JobFile

    @property
    def name(self) -> str:
        """The name of the bucket, the group, the role and the rest."""
        stack = self.pulumi_name
        if not _PLAIN_STACK.fullmatch(stack):
            stack = f"{_slug(stack, 11)}-{_digest(stack)[:8]}"
        return _project_prefix(self.aws, self.project) + stack

    @property
    def store_url(self) -> str:
        return f"s3://{self.name}"

    @property
    def region(self) -> str:
        return self.aws.region

    @functools.cached_property
    def backend(self) -> Backend:
        return open_store(self.store_url, self.region)

    def reconciler(self) -> Reconciler:
        group = AutoScalingGroup(self.aws.client("autoscaling"), self.name)
        return Reconciler(BackendFleetStore(self.backend), group)

    def observe(self) -> tuple[Fleet, AsgState]:
        with explained_errors("look at the stack's hosts"):
            return self.reconciler().observe()

    def has_bucket(self) -> bool:
        """HeadBucket answers with a status alone."""
        with explained_errors("look for the stack's bucket"), ignoring("404", "NoSuchBucket"):
            s3 = self.aws.client("s3")
            s3.head_bucket(Bucket=self.name, ExpectedBucketOwner=self.aws.account)
            return True
        return False

    def tagged(self, noun: str) -> list[Any]:
        """The stack's EC2 resources of one kind."""
        return self.aws.describe(noun, {f"tag:{STACK_TAG}": [self.name]})


def name_stack(settings: JobFile, folder: Path, pulumi_name: str | None = None) -> Stack:
    """The job's stack, which need not exist yet."""
    aws = Aws(settings.cloud.region)
    project = project_name(folder, settings.name)
    chosen = pulumi_name or settings.cloud.stack or _only_stack(aws, project)
    return Stack(aws, project, chosen, settings)


def find_stack(settings: JobFile, folder: Path) -> Stack:
    """Needs only the bucket, so it works after teardown."""
    stack = name_stack(settings, folder)
    if not stack.has_bucket():
        raise NoStack(
            f'There is no stack "{stack.pulumi_name}" of the project "{stack.project}" yet, '
            f"in account {stack.aws.account} and region {stack.region}.",
            fix="Run `longrein up` (or `pulumi up`). For this machine, add --local.",
        )
    return stack


def our_buckets(aws: Aws, prefix: str = NAME_PREFIX) -> list[str]:
    """S3 lists a region's buckets only at that region's endpoint."""
    with explained_errors("list your buckets"):
        buckets = aws.paginate(
            "s3", "list_buckets", "Buckets", Prefix=prefix, BucketRegion=aws.region
        )
    return sorted(bucket["Name"] for bucket in buckets if bucket["Name"].startswith(prefix))


def _only_stack(aws: Aws, project: str) -> str:
    prefix = _project_prefix(aws, project)
    stacks = [bucket.removeprefix(prefix) for bucket in our_buckets(aws, prefix)]
    if not stacks or DEFAULT_STACK in stacks:
        return DEFAULT_STACK
    if len(stacks) > 1:
        raise UserError(
            f'The project "{project}" has several stacks: {", ".join(stacks)}.',
            fix="Name one in the job file, as cloud.stack.",
        )
    return stacks[0]


def _project_prefix(aws: Aws, project: str) -> str:
    return f"{NAME_PREFIX}{_slug(project, 20)}-{_digest(aws.account, aws.region, project)[:10]}-"


def _slug(text: str, length: int) -> str:
    return re.sub(r"[^a-z0-9]+", "-", text.lower())[:length].strip("-") or "x"


def _digest(*parts: str) -> str:
    return hashlib.sha256("/".join(parts).encode()).hexdigest()


def stored_stack_record(stack: Stack) -> StackRecord | None:
    stored = stack.backend.get(STACK_KEY)
    return StackRecord.model_validate_json(stored.data) if stored else None


def require_stack_record(stack: Stack) -> StackRecord:
    record = stored_stack_record(stack)
    if record is None:
        raise UserError(
            "`up` has never finished for this stack.", where=stack.name, fix="Run `longrein up`."
        )
    return record


def store_stack_record(stack: Stack, record: StackRecord) -> None:
    stack.backend.put(STACK_KEY, record.model_dump_json().encode())
