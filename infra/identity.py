"""The hosts' role: it can change its own bucket and its own group, and nothing else."""

import json
from dataclasses import dataclass

import pulumi
import pulumi_aws as aws

from longrein.aws.blueprint import Blueprint

HOSTS_WRITE = ("fleet.json", "runs/*", "sweeps/*", "clusters/*", "images/*", "hosts/*")
HOSTS_READ = (*HOSTS_WRITE, "stack.json", "inputs/*", "bundles/*")
# Old snapshots, a webhook that has been told, and an input that was found damaged.
HOSTS_DELETE = ("runs/*", "sweeps/*/notify", "inputs/*")


@dataclass(frozen=True)
class Identity:
    profile: aws.iam.InstanceProfile
    resources: list[pulumi.Resource]


def host_policy(partition: str, account: str, region: str, name: str) -> dict[str, object]:
    bucket = f"arn:{partition}:s3:::{name}"
    group = f"arn:{partition}:autoscaling:{region}:{account}:autoScalingGroup:*"

    def allow(actions: list[str], resources: list[str]) -> dict[str, object]:
        return {"Effect": "Allow", "Action": actions, "Resource": resources}

    return {
        "Version": "2012-10-17",
        "Statement": [
            allow(["s3:ListBucket"], [bucket]),  # without it, a missing key is 403, not 404
            allow(["s3:GetObject"], [f"{bucket}/{keys}" for keys in HOSTS_READ]),
            allow(["s3:PutObject"], [f"{bucket}/{keys}" for keys in HOSTS_WRITE]),
            allow(["s3:DeleteObject"], [f"{bucket}/{keys}" for keys in HOSTS_DELETE]),
            allow(
                [
                    "autoscaling:PutScheduledUpdateGroupAction",
                    "autoscaling:SetDesiredCapacity",
                    "autoscaling:TerminateInstanceInAutoScalingGroup",
                ],
                [f"{group}:autoScalingGroupName/{name}"],
            ),
            # These only read, and IAM can't narrow them to a resource.
            allow(
                [
                    "autoscaling:DescribeAutoScalingGroups",
                    "autoscaling:DescribeScalingActivities",
                    "ec2:DescribeSpotPriceHistory",
                ],
                ["*"],
            ),
        ],
    }


def create_identity(blueprint: Blueprint, options: pulumi.ResourceOptions) -> Identity:
    stack = blueprint.stack
    trust = {
        "Version": "2012-10-17",
        "Statement": [
            {
                "Effect": "Allow",
                "Principal": {"Service": "ec2.amazonaws.com"},
                "Action": "sts:AssumeRole",
            }
        ],
    }
    role = aws.iam.Role(
        "hosts",
        name=stack.name,
        assume_role_policy=json.dumps(trust),
        tags=blueprint.tags,
        opts=options,
    )
    allowed = host_policy(stack.aws.partition, stack.aws.account, stack.region, stack.name)
    policy = aws.iam.RolePolicy(
        "hosts", name="hosts", role=role.name, policy=json.dumps(allowed), opts=options
    )
    profile = aws.iam.InstanceProfile(
        "hosts", name=stack.name, role=role.name, tags=blueprint.tags, opts=options
    )
    return Identity(profile, [policy, profile])
