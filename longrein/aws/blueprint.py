"""Everything that the Pulumi program must know, found out before it creates anything."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from longrein.aws.clients import Aws, explained_errors
from longrein.aws.machine_image import find_machine_image
from longrein.aws.planning import plan_on_aws
from longrein.aws.stack import STACK_TAG, Stack, StackRecord, stored_stack_record
from longrein.aws.stored_overrides import inherit, stored_overrides, with_overrides
from longrein.config.cloud_settings import CloudSettings
from longrein.config.framework import Job
from longrein.config.overrides import merge_overrides, sets_key
from longrein.errors import UserError
from longrein.sizing.choice import HostChoice
from longrein.sizing.summary import format_estimate
from longrein.sizing.within import warn_or_raise

LARGE_IMAGE_GIB = 30  # a machine image of more than this fills its own disk, so add as much again
CLOSED_ZONE_STATES = ("constrained", "unavailable")  # a zone that may refuse a new subnet


@dataclass(frozen=True)
class OwnNetwork:
    vpc: str
    zones_by_subnet: dict[str, str]


@dataclass(frozen=True)
class Blueprint:
    stack: Stack
    record: StackRecord
    bucket_exists: bool
    zones: tuple[str, ...]  # all that are open to the account
    zones_with_hosts: tuple[str, ...]  # those that offer a chosen type
    own_network: OwnNetwork | None
    tags: dict[str, str]
    remarks: tuple[str, ...]


def make_blueprint(job: Job, stack: Stack, given: Sequence[str] = ()) -> Blueprint:
    """Reads from AWS, and changes nothing. `given` are the overrides of the job to store."""
    bucket_exists = stack.has_bucket()
    before = stored_stack_record(stack) if bucket_exists else None
    backend = stack.backend if bucket_exists else None
    overrides = merge_overrides(stored_overrides(before, job.path), given)
    job = inherit(job, overrides)
    stack, cloud = replace(stack, settings=job.settings), job.settings.cloud
    plan = plan_on_aws(job, stack.region, backend, before.choice if before else None, given)
    chooses = cloud.instance == "auto" and not plan.workload.is_under_way
    warn_or_raise(plan.not_in_time, binding=chooses or bool(sets_key(given, "within")))
    with explained_errors("look up the machine image and the zones"):
        record = _make_record(stack, plan.choice, before)
        remarks = (format_estimate(plan.hosts), *filter(None, [plan.change_reason]), *plan.remarks)
        # A new template leaves running hosts alone, but a change of `spot` may replace them.
        if before and not record.has_same_hosts(before) and _has_work(stack):
            record = before.replace(forms_clusters=True)
            remarks = (
                "A host is working, so the instance types, the machine image and the number of "
                "hosts stay as they are. Run `up` again when it has left, or after `stop`.",
            )
        record = with_overrides(record, before, job.path, overrides)
        zones, offering = _zones(stack.aws, record)
        own_network = _own_network(stack.aws, cloud, offering) if cloud.subnets else None
    tags = {"Name": stack.name, **cloud.tags, STACK_TAG: stack.name}
    return Blueprint(stack, record, bucket_exists, zones, offering, own_network, tags, remarks)


def format_blueprint(blueprint: Blueprint) -> str:
    record, cloud = blueprint.record, blueprint.stack.settings.cloud
    return "\n".join(
        (
            f"Hosts: {' or '.join(record.choice.instances)}, "
            f"{'spot' if record.spot else 'on demand'}, in {blueprint.stack.region} "
            f"({record.choice.reason}).",
            f"Price: at most ${record.max_usd_per_hour:.2f} an hour for each of {record.hosts}, "
            f"and ${cloud.total_budget:.2f} in all. "
            f"An idle host leaves after {cloud.idle_minutes:g} minutes.",
            *blueprint.remarks,
        )
    )


def _make_record(stack: Stack, choice: HostChoice, before: StackRecord | None) -> StackRecord:
    cloud = stack.settings.cloud
    image = find_machine_image(stack, gpu=choice.gpu, kept=before.machine_image if before else None)
    spare_gib = LARGE_IMAGE_GIB if image.least_gib > LARGE_IMAGE_GIB else 0
    return StackRecord(
        pulumi_name=stack.pulumi_name,
        choice=choice,
        machine_image=image,
        disk_gib=max(choice.disk_gib, image.least_gib + spare_gib),
        install_driver=choice.gpu and cloud.driver == "pinned",
        spot=cloud.spot,
        hosts=cloud.hosts,
        forms_clusters=True,
    )


def _has_work(stack: Stack) -> bool:
    fleet, asg = stack.observe()
    return bool(asg.alive and fleet.queue)


def _zones(aws: Aws, record: StackRecord) -> tuple[tuple[str, ...], tuple[str, ...]]:
    plain = [{"Name": "zone-type", "Values": ["availability-zone"]}]
    answer = aws.client("ec2").describe_availability_zones(Filters=plain)
    zones = sorted(
        z["ZoneName"] for z in answer["AvailabilityZones"] if z["State"] not in CLOSED_ZONE_STATES
    )
    types = {"instance-type": record.choice.instances}
    offerings = aws.describe("instance_type_offering", types, LocationType="availability-zone")
    offering = sorted({offer["Location"] for offer in offerings}.intersection(zones))
    if not offering:
        raise UserError(
            f"{aws.region} does not offer {' or '.join(record.choice.instances)}.",
            fix="Choose another cloud.region or cloud.instance.",
        )
    return tuple(zones), tuple(offering)


def _own_network(aws: Aws, cloud: CloudSettings, offering: tuple[str, ...]) -> OwnNetwork:
    subnets = aws.describe("subnet", {"subnet-id": cloud.subnets})
    if missing := set(cloud.subnets) - {subnet["SubnetId"] for subnet in subnets}:
        raise UserError(
            f"{aws.region} has no {', '.join(sorted(missing))}.",
            fix="Correct cloud.subnets or cloud.region.",
        )
    if len({subnet["VpcId"] for subnet in subnets}) > 1:
        raise UserError("cloud.subnets are in several VPCs.", fix="List the subnets of one.")
    zones = {s["SubnetId"]: s["AvailabilityZone"] for s in subnets}
    usable = {subnet: zone for subnet, zone in sorted(zones.items()) if zone in offering}
    if not usable:
        raise UserError(
            "None of cloud.subnets is in a zone that offers the chosen types.",
            fix=f"Add a subnet in {' or '.join(offering)}.",
        )
    return OwnNetwork(subnets[0]["VpcId"], usable)
