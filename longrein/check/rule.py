"""A rule is a function that takes a job and yields findings. Its docstring says what it finds."""

import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from types import ModuleType
from typing import Any

from longrein.config.finding import Finding
from longrein.config.framework import Job

Findings = Iterator[Finding]
Check = Callable[[Any], Iterable[Finding]]


@dataclass(frozen=True)
class Rule:
    name: str
    about: str
    check: Check | None = None  # None: it is reported while the job's files are read

    def findings(self, job: Job) -> list[Finding]:
        return [replace(each, rule=self.name) for each in self.check(job)] if self.check else []


Topics = Mapping[str, list[Rule]]  # by their row in docs/check.md


def rule(check: Check) -> Rule:
    """Makes a rule that is named after the function."""
    about = " ".join((inspect.getdoc(check) or "").split())
    return Rule(check.__name__.replace("_", "-"), about, check)


def rules_in(module: ModuleType) -> list[Rule]:
    return [value for value in vars(module).values() if isinstance(value, Rule)]


# A rule yields these. Rule.findings fills in the rule's name.
def error(where: str, message: str, fix: str) -> Finding:
    return Finding("", "error", where, message, fix)


def warning(where: str, message: str, fix: str) -> Finding:
    return Finding("", "warning", where, message, fix)


def note(where: str, message: str, fix: str) -> Finding:
    return Finding("", "note", where, message, fix)


def error_if(certain: bool, where: str, message: str, fix: str) -> Finding:
    """Only what is certain to fail or to waste the run is an error. The rest is a warning."""
    return (error if certain else warning)(where, message, fix)
