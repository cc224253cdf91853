"""SSH to a host with a one-time key, a verified host key and a port opened briefly."""

import io
import ipaddress
import json
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager

import paramiko
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from fabric import Config, Connection
from paramiko.hostkeys import HostKeyEntry

from longrein.aws.clients import explained_errors, ignoring
from longrein.aws.stack import Stack
from longrein.errors import UserError
from longrein.retry import retry

USER = "ubuntu"
WHAT_IS_MY_ADDRESS = "https://checkip.amazonaws.com"
CONNECT_TRIES, CONNECT_SECONDS = 4, 10


def choose_host_id(stack: Stack, wanted: str | None) -> str:
    hosts = sorted(stack.observe()[1].alive)
    if not hosts:
        raise UserError(
            "No host is running.",
            where=stack.name,
            fix="`longrein up` or `longrein train` starts one. `longrein logs --host` needs none.",
        )
    if wanted is not None and wanted not in hosts:
        raise UserError(f"{wanted} is not a host of this stack.", fix=f"Use {' or '.join(hosts)}.")
    return wanted or hosts[0]


@contextmanager
def ssh_connection(stack: Stack, instance: str) -> Iterator[Connection]:
    source = _source_range(stack.settings.cloud.ssh)
    address, host_key = _published(stack, instance)
    key = _new_key()  # Instance Connect keeps it for 60 s, and takes none shorter than ED25519's
    connection = Connection(
        address,
        user=USER,
        port=22,
        config=Config(overrides={"load_ssh_configs": False}),
        connect_timeout=CONNECT_SECONDS,
        connect_kwargs={"pkey": key, "allow_agent": False, "look_for_keys": False},
    )
    connection.client.set_missing_host_key_policy(paramiko.RejectPolicy())
    connection.client.get_host_keys().add(address, host_key.get_name(), host_key)
    # A security group tracks connections, so one that is open outlives the rule that let it in.
    with explained_errors("open an SSH connection"), _port_opened(stack, source):
        stack.aws.client("ec2-instance-connect").send_ssh_public_key(
            InstanceId=instance,
            InstanceOSUser=USER,
            SSHPublicKey=f"{key.get_name()} {key.get_base64()}",
        )
        _open(connection, instance)
    with connection:
        connection.transport.set_keepalive(30)
        yield connection


def _open(connection: Connection, instance: str) -> None:
    def is_transient(error: BaseException) -> bool:  # a new rule takes a moment to apply
        wrong_key = isinstance(error, paramiko.BadHostKeyException)
        return isinstance(error, OSError | paramiko.SSHException) and not wrong_key

    try:
        retry(connection.open, is_transient, tries=CONNECT_TRIES)
    except paramiko.BadHostKeyException as error:
        raise UserError(
            f"{connection.host} does not have the key that {instance} published.",
            fix="Something else answers at that address. Try from another network.",
        ) from error
    except (OSError, paramiko.SSHException) as error:
        raise UserError(
            f"Could not connect to {instance} at {connection.host}: {error}",
            fix="Behind a VPN or a proxy, set cloud.ssh to the address that your SSH "
            "connections come from. `longrein logs --host` needs no SSH.",
        ) from error


def _published(stack: Stack, instance: str) -> tuple[str, paramiko.PKey]:
    stored = stack.backend.get(f"hosts/{instance}/ssh.json")
    if stored is None:
        raise UserError(f"{instance} is still starting.", fix="Try again in a minute.")
    published = json.loads(stored.data)
    address = str(ipaddress.ip_address(published["address"]))
    entry = HostKeyEntry.from_line(f"{address} {published['key']}")
    if entry is None:
        raise UserError(f"{instance} published no host key.", fix="See `longrein logs --host`.")
    return address, entry.key


def _new_key() -> paramiko.PKey:
    text = Ed25519PrivateKey.generate().private_bytes(
        serialization.Encoding.PEM,
        serialization.PrivateFormat.OpenSSH,
        serialization.NoEncryption(),
    )
    return paramiko.Ed25519Key.from_private_key(io.StringIO(text.decode()))


def _source_range(setting: str) -> str:
    if setting == "closed":
        raise UserError(
            "cloud.ssh is closed, so port 22 stays shut.",
            fix="Set it to auto. `longrein logs --host` needs no SSH.",
        )
    try:
        if setting == "auto":
            with urllib.request.urlopen(WHAT_IS_MY_ADDRESS, timeout=10) as answer:
                setting = str(ipaddress.IPv4Address(answer.read(64).decode().strip()))
        return str(ipaddress.IPv4Network(setting, strict=False))
    except (OSError, ValueError) as error:
        raise UserError(
            f"Could not tell which address to open port 22 to: {error}",
            fix="Set cloud.ssh to your public IPv4 address.",
        ) from error


@contextmanager
def _port_opened(stack: Stack, source: str) -> Iterator[None]:
    ec2, (group, *_) = stack.aws.client("ec2"), stack.tagged("security_group")
    ssh = {"IpProtocol": "tcp", "FromPort": 22, "ToPort": 22, "IpRanges": [{"CidrIp": source}]}
    rule = {"GroupId": group["GroupId"], "IpPermissions": [ssh]}
    # Another command of the same user may be connecting too.
    with ignoring("InvalidPermission.Duplicate"):
        ec2.authorize_security_group_ingress(**rule)
    try:
        yield
    finally:
        with ignoring("InvalidPermission.NotFound"):
            ec2.revoke_security_group_ingress(**rule)
