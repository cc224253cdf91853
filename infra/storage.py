"""The bucket: private, encrypted, reached only over TLS, and kept by `destroy`."""

import json

import pulumi
import pulumi_aws as aws

from longrein.aws.blueprint import Blueprint


def create_storage(blueprint: Blueprint, options: pulumi.ResourceOptions) -> list[pulumi.Resource]:
    name = blueprint.stack.name
    kept = options.merge(pulumi.ResourceOptions(retain_on_delete=True))
    # Importing changes nothing if the state has it already, and updates it where it differs.
    found = pulumi.ResourceOptions(import_=name if blueprint.bucket_exists else None)
    bucket = aws.s3.Bucket("store", bucket=name, tags=blueprint.tags, opts=kept.merge(found))
    private = aws.s3.BucketPublicAccessBlock(
        "store",
        bucket=bucket.id,
        block_public_acls=True,
        block_public_policy=True,
        ignore_public_acls=True,
        restrict_public_buckets=True,
        opts=kept,
    )
    encrypted = aws.s3.BucketServerSideEncryptionConfiguration(
        "store",
        bucket=bucket.id,
        rules=[{"apply_server_side_encryption_by_default": {"sse_algorithm": "AES256"}}],
        opts=kept,
    )
    tls_only = aws.s3.BucketPolicy(
        "store",
        bucket=bucket.id,
        policy=json.dumps(_tls_only(f"arn:{blueprint.stack.aws.partition}:s3:::{name}")),
        # S3 refuses two changes of a bucket's access at one time.
        opts=kept.merge(pulumi.ResourceOptions(depends_on=[private])),
    )
    lifecycle = aws.s3.BucketLifecycleConfiguration(
        "store",
        bucket=bucket.id,
        rules=[
            {
                "id": "abandoned-uploads",
                "status": "Enabled",
                "filter": {},
                "abort_incomplete_multipart_upload": {"days_after_initiation": 1},
            },
            {
                "id": "host-logs",
                "status": "Enabled",
                "filter": {"prefix": "hosts/"},
                "expiration": {"days": 30},
            },
            {
                "id": "image-cache",
                "status": "Enabled",
                "filter": {"prefix": "images/"},
                "expiration": {"days": 30},
            },
        ],
        opts=kept,
    )
    return [bucket, private, encrypted, tls_only, lifecycle]


def _tls_only(bucket_arn: str) -> dict[str, object]:
    return {
        "Version": "2012-10-17",
        "Statement": [
            {
                "Sid": "TlsOnly",
                "Effect": "Deny",
                "Principal": "*",
                "Action": "s3:*",
                "Resource": [bucket_arn, f"{bucket_arn}/*"],
                "Condition": {"Bool": {"aws:SecureTransport": "false"}},
            }
        ],
    }
