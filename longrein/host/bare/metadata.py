"""The instance metadata service, version 2."""

import json
import os
import urllib.error
import urllib.request
from typing import Any

_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def metadata(path: str) -> str | None:
    """None where there is no such entry. Raises OSError if the service does not answer."""
    if os.environ.get("AWS_EC2_METADATA_DISABLED", "").lower() == "true":
        raise OSError("AWS_EC2_METADATA_DISABLED is set")
    lifetime = {"X-aws-ec2-metadata-token-ttl-seconds": "60"}
    token = _request("PUT", "api/token", lifetime)
    try:
        return _request("GET", f"meta-data/{path}", {"X-aws-ec2-metadata-token": token})
    except urllib.error.HTTPError as error:
        if error.code == 404:
            return None
        raise


def require_metadata(path: str) -> str:
    value = metadata(path)
    if value is None:
        raise OSError(f"The instance metadata has no {path}")
    return value


def role_credentials() -> Any:
    role = require_metadata("iam/security-credentials/").strip()
    return json.loads(require_metadata(f"iam/security-credentials/{role}"))


def has_spot_notice() -> bool:
    """The entry is absent until a notice, which comes two minutes ahead or not at all."""
    try:
        return metadata("spot/instance-action") is not None
    except OSError:
        return False


def _request(method: str, path: str, headers: dict[str, str]) -> str:
    base = os.environ.get("AWS_EC2_METADATA_SERVICE_ENDPOINT") or "http://169.254.169.254"
    url = f"{base.rstrip('/')}/latest/{path}"
    with _DIRECT.open(urllib.request.Request(url, None, headers, method=method), timeout=3) as got:
        return str(got.read().decode())
