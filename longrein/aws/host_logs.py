"""Reads the log that each host sends to the bucket, or its console if it has sent none."""

import re

from botocore.exceptions import BotoCoreError, ClientError

from longrein.aws.clients import DENIED, error_code
from longrein.aws.stack import Stack
from longrein.errors import UserError
from longrein.fleet.budget import last_unreported_host

MAX_EVIDENCE_LINES, MAX_LINE_LENGTH = 10, 300
NO_CONSOLE = "AWS has no console output of it. It keeps that for about an hour."
NO_PERMISSION = "Its console can't be read without the permission ec2:GetConsoleOutput."
_TERMINAL_CODES = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f]")
_OURS = re.compile("longrein: ")
_FAILURE = re.compile(r"\b(error|failed|warning|panic|traceback|emergency)\b", re.IGNORECASE)


def host_log(stack: Stack) -> str:
    """The log of every running host, or else of the last one."""
    logs = [entry for entry in stack.backend.entries("hosts/") if entry.key.endswith("/log")]
    logs.sort(key=lambda entry: entry.modified_at)
    logged = [entry.key.split("/")[1] for entry in logs]
    fleet, _ = stack.observe()
    silent = last_unreported_host(fleet)
    hosts = [host.id for host in fleet.live_hosts] or ([silent.id] if silent else logged[-1:])
    if not hosts:
        raise UserError(
            "No host has sent a log yet.",
            where=stack.name,
            fix="`longrein status` says whether one is coming.",
        )
    return "\n".join(
        f"Host {host}\n{_stored_text(stack, f'hosts/{host}/log')}"
        if host in logged
        else f"Host {host} has sent no log. Its console:\n{_console(stack, host)}"
        for host in hosts
    )


def console_evidence(stack: Stack, host: str) -> tuple[str, ...]:
    """A console is mostly a machine starting and stopping, so only the relevant lines are kept."""
    lines = [line.strip()[:MAX_LINE_LENGTH] for line in _console(stack, host).splitlines()]
    lines = list(dict.fromkeys(filter(None, lines)))
    relevant = list(filter(_OURS.search, lines)) or list(filter(_FAILURE.search, lines)) or lines
    return tuple(relevant[-MAX_EVIDENCE_LINES:])


def _console(stack: Stack, host: str) -> str:
    """The console's text, or why there is none. It is stored, because AWS soon deletes it."""
    key, why_not = f"hosts/{host}/console", NO_CONSOLE
    # AWS keeps the last 64 KB, for at least an hour after the host's end.
    for latest in (True, False):  # only Nitro hosts have the latest; all have the last posted
        try:
            answer = stack.aws.client("ec2").get_console_output(InstanceId=host, Latest=latest)
        except ClientError as error:
            why_not = NO_PERMISSION if error_code(error) in DENIED else NO_CONSOLE
        except BotoCoreError as error:
            why_not = f"Its console could not be read: {error}"
        else:
            if text := _TERMINAL_CODES.sub("", answer.get("Output") or "").strip():
                stack.backend.put(key, text.encode())
                return text
    return _stored_text(stack, key) or why_not


def _stored_text(stack: Stack, key: str) -> str:
    stored = stack.backend.get(key)
    return stored.data.decode(errors="replace") if stored else ""
