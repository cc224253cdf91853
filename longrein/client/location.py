"""Which job, store and runs the user means. Every command imports this, so it must stay light."""

import os
import re
import shlex
import subprocess
import sys
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from longrein.errors import UserError

if TYPE_CHECKING:
    from longrein.store.workload import S

DEFAULT_JOB = "longrein.yaml"
LOCAL_STORE = ".longrein"  # as in longrein.store.names, which is slow to import
_COMMAND = re.compile(r"`longrein (?!init|learn)([a-z]+)([^`]*)`")  # these take no such flags
_ONLY_FOR_AWS = ("up", "down", "doctor", "cost", "ssh")
_WITHOUT_A_STORE = (*_ONLY_FOR_AWS, "check")


@dataclass(frozen=True)
class Location:
    """The flags --job, --local and --store."""

    job: str = DEFAULT_JOB
    local: bool = False
    store: str | None = None

    def __post_init__(self) -> None:
        """`learn` needs no job file. Without one there is no stack, so its runs must be meant."""
        runs = Path(self.job).parent / LOCAL_STORE / "runs"
        has_job_file = os.path.exists(self.job)  # noqa: PTH110 (Path.exists may raise)
        if self.job == DEFAULT_JOB and self.store is None and not has_job_file and runs.is_dir():
            object.__setattr__(self, "local", True)

    def command(self, name: str, *more: str) -> str:
        """A command line that leads to this same job and store."""
        flags = ["--job", self.job] if self.job != DEFAULT_JOB else []
        if self.local and name not in _ONLY_FOR_AWS:
            flags.append("--local")
        if self.store is not None and name not in _WITHOUT_A_STORE:
            flags += ["--store", self.store]
        return command_line("longrein", name, *flags, *more)

    def complete_commands(self, message: str) -> str:
        """Add our flags to the commands in a message, whose author (often a host) had none."""

        def complete(found: re.Match[str]) -> str:
            is_complete = re.search(r" --(job|local|store)\b", found[2])
            return found[0] if is_complete else f"`{self.command(found[1])}{found[2]}`"

        return _COMMAND.sub(complete, message)

    def complete_advice(self, state: "S") -> "S":
        if not (advice := getattr(state, "host_advice", None)):  # only a run has any
            return state
        commands = tuple(self.complete_commands(f"`{each}`")[1:-1] for each in advice.commands)
        return state.replace(host_advice=replace(advice, commands=commands))

    def complete_fix(self, state: "S") -> "S":
        if not (cause := state.cause):
            return state
        fix = cause.fix
        if run := getattr(state, "run", None):  # without its id, `train` may start another run
            named = self.command("train", "--run", run)
            fix = fix.replace("`longrein train` goes on", f"`{named}` goes on")
        return state.replace(cause=cause.replace(fix=self.complete_commands(fix)))


@dataclass(frozen=True)
class RunSelection(Location):
    """The flags that choose any number of runs and results folders."""

    run: tuple[str, ...] = ()
    results: tuple[str, ...] = ()
    sweep: str | None = None
    all: bool = False


def command_line(*arguments: str) -> str:
    """Quoted so that it can be pasted into this system's shell."""
    join = subprocess.list2cmdline if sys.platform == "win32" else shlex.join
    return join(arguments)


def parse_path(flag: str, text: str) -> Path:
    return Path(normalize_slashes(flag, text)).expanduser()


def normalize_slashes(flag: str, text: str) -> str:
    """A line copied from a Windows machine must not make a folder named `..\\Assets`."""
    if sys.platform == "win32":
        return text
    if re.match(r"[A-Za-z]:[\\/]", text):
        raise UserError(f"{flag} names a Windows drive.", fix="Give a path on this machine.")
    return text.replace("\\", "/")
