"""A store in an S3 bucket."""

import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from email.utils import parsedate_to_datetime
from typing import Any

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError, NoCredentialsError

from longrein.aws_session import new_session
from longrein.store.backend import ObjectInfo, StoredObject, StoreUnavailable

# Short, because a spot host has two minutes; callers that can wait try again.
CLIENT_CONFIG = Config(
    connect_timeout=5, read_timeout=20, retries={"mode": "standard", "total_max_attempts": 5}
)
READ_TRIES = 3
DATE_ERROR_SECONDS = 2  # its rounding, and the time that the answer takes
DELETE_BATCH = 1000
# A failed condition is 412, or 409 in a race. Not confirmed: that If-Match on a missing key is
# NoSuchKey, and that it needs s3:GetObject, which whoever writes a key has anyway.
LOST_THE_RACE = ("PreconditionFailed", "ConditionalRequestConflict", "NoSuchKey")


class S3Backend:
    def __init__(self, bucket: str, prefix: str = "", region: str | None = None) -> None:
        self._bucket = bucket
        self._prefix = f"{prefix.strip('/')}/" if prefix.strip("/") else ""
        self.url = f"s3://{bucket}/{self._prefix}".rstrip("/")
        with self._request("open", "the bucket"):
            session = boto3.Session(botocore_session=new_session(), region_name=region)
            self._s3 = session.client("s3", config=CLIENT_CONFIG)
        self._clock_offset: float | None = None  # S3's time, less our monotonic clock's
        self._s3.meta.events.register("after-call.s3", self._read_clock)

    def now(self) -> float:
        """From the Date of S3's answers, so up to a second behind."""
        if self._clock_offset is None:
            self.get("clock")  # an answer that there is no such key has a date too
        return time.time() if self._clock_offset is None else time.monotonic() + self._clock_offset

    def get(self, key: str) -> StoredObject | None:
        with self._request("read", key):
            for tries_left in reversed(range(READ_TRIES)):
                try:
                    answer = self._s3.get_object(Bucket=self._bucket, Key=self._prefix + key)
                except self._s3.exceptions.NoSuchKey:
                    break
                try:
                    modified_at = answer["LastModified"].timestamp()
                    return StoredObject(answer["Body"].read(), answer["ETag"], modified_at)
                except BotoCoreError:  # botocore does not retry a body that was cut off
                    if not tries_left:
                        raise
        return None

    def put(self, key: str, data: bytes) -> None:
        with self._request("write", key):
            self._s3.put_object(Bucket=self._bucket, Key=self._prefix + key, Body=data)

    def put_if(self, key: str, data: bytes, version: str | None) -> bool:
        condition: dict[str, Any] = {"IfMatch": version} if version else {"IfNoneMatch": "*"}
        with self._request("write", key):
            try:
                self._s3.put_object(
                    Bucket=self._bucket, Key=self._prefix + key, Body=data, **condition
                )
            except ClientError as error:
                if error.response["Error"]["Code"] not in LOST_THE_RACE:
                    raise
                # botocore's retry can be refused because of its own first write.
                retried = error.response["ResponseMetadata"].get("RetryAttempts", 0) > 0
                stored = self.get(key) if retried else None
                return stored is not None and stored.data == data
        return True

    def entries(self, folder: str) -> list[ObjectInfo]:
        return [
            ObjectInfo(
                item["Key"][len(self._prefix) :], item["Size"], item["LastModified"].timestamp()
            )
            for page in self._pages(folder)
            for item in page.get("Contents", [])
        ]

    def folders(self, folder: str) -> list[str]:
        return [
            item["Prefix"].split("/")[-2]
            for page in self._pages(folder, Delimiter="/")
            for item in page.get("CommonPrefixes", [])
        ]

    def delete(self, keys: Iterable[str]) -> None:
        full = [self._prefix + key for key in keys]
        for start in range(0, len(full), DELETE_BATCH):
            with self._request("delete", full[start]):
                answer = self._s3.delete_objects(
                    Bucket=self._bucket,
                    Delete={"Objects": [{"Key": k} for k in full[start : start + DELETE_BATCH]]},
                )
                for refused in answer.get("Errors", []):  # each key fails by itself
                    code, message = refused["Code"], refused["Message"]
                    raise ClientError({"Error": {"Code": code, "Message": message}}, "Delete")

    def _read_clock(self, http_response: Any, **_: Any) -> None:
        if http_response.status_code in (200, 404):  # a refusal may be a proxy's
            with suppress(KeyError, ValueError):
                date = http_response.headers["Date"].partition(" GMT")[0] + " GMT"  # may be twice
                offset = parsedate_to_datetime(date).timestamp() - time.monotonic()
                # A Date has whole seconds, so the highest is the best, and `now` must not go back.
                known = self._clock_offset
                if known is None or not known - DATE_ERROR_SECONDS < offset < known:
                    self._clock_offset = offset

    def _pages(self, folder: str, **options: Any) -> list[Any]:
        with self._request("list", folder or "the store"):
            pages = self._s3.get_paginator("list_objects_v2")
            return list(
                pages.paginate(Bucket=self._bucket, Prefix=self._prefix + folder, **options)
            )

    @contextmanager
    def _request(self, verb: str, key: str) -> Iterator[None]:
        try:
            yield
        except (BotoCoreError, ClientError) as error:
            message = f"Could not {verb} {key}: {error}"
            raise StoreUnavailable(message, where=self.url, fix=_fix_for(error)) from error


def _fix_for(error: BotoCoreError | ClientError) -> str:
    code = error.response["Error"].get("Code", "") if isinstance(error, ClientError) else ""
    signing_in = getattr(error, "operation_name", "") == "CreateOAuth2Token"
    signed_out = isinstance(error, NoCredentialsError) or "Login" in type(error).__name__
    if signing_in or signed_out or "Token" in code or "AccessKey" in code:
        return "Sign in to AWS with `aws login` or `aws configure`."
    if code == "RequestTimeTooSkewed":
        return "Set this machine's clock to the right time."
    if code == "NoSuchBucket":
        return "Check the bucket's name."
    if code == "AccessDenied":
        return "Use credentials that may list, read, write and delete in this bucket."
    return "Check the network and your AWS settings, then try again."
