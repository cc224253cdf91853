"""Rewrites the parts of the manual that come from the code. `make docs` runs it."""

import inspect
import re
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import get_args

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from longrein import api
from longrein.check.diagnosis import RULES as DIAGNOSES
from longrein.check.rules import rules_by_topic
from longrein.cli.program import collection
from longrein.config.jobfile import SCHEMA_NAME, JobFile, json_schema
from longrein.core.reasons import TerminationReason

DOCS = Path(__file__).resolve().parent.parent / "docs"
MORE_ON = {
    "framework": "rllib.md",
    "build": "#the-build",
    "envs": "sizing.md#envs-auto",
    "within": "sizing.md#the-choices",
    "render": "unity-build.md#cameras-without-a-screen",
    "stop": "building-on-runs.md#stopping-early",
    "stages": "building-on-runs.md#stages",
    "notify": "building-on-runs.md#a-notice-when-it-ends",
    "sweep": "sweeps.md",
    "ignore": "check.md#rules",
    "assume": "sizing.md#assumptions",
    "cloud": "aws.md",
}
EXPLAINED_ELSEWHERE = ("stop.", "stages.")  # on the page that MORE_ON names
REGION = re.compile(r"(<!-- generated: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)


def commands() -> str:
    """Flags are left to `--help`."""
    entries = []
    for _, task in sorted(collection().tasks.items()):
        about, examples = re.split(r"Examples?:\s+", inspect.getdoc(task))
        entries.append(f"# {about.splitlines()[0]}\n{examples.splitlines()[0]}\n")
    return "```sh\n" + "\n".join(entries) + "```\n"


def keys() -> str:
    rows = []
    for key, field in job_keys(JobFile):
        if key.startswith(EXPLAINED_ELSEWHERE):
            continue
        default = field.get_default(call_default_factory=True)
        plain = isinstance(default, str | int | float) and default != ""
        shown = f"`{str(default).lower()}`" if plain else ""
        more = f" [More]({MORE_ON[key]})" if key in MORE_ON else ""
        rows.append((f"`{key}`", shown, f"{field.description}{more}"))
    return table(("Key", "Default", "Meaning"), rows)


def job_keys(model: type[BaseModel], prefix: str = "") -> Iterator[tuple[str, FieldInfo]]:
    for name, field in model.model_fields.items():
        yield prefix + name, field
        for kind in (field.annotation, *get_args(field.annotation)):
            if inspect.isclass(kind) and issubclass(kind, BaseModel):
                yield from job_keys(kind, f"{prefix}{name}.")


def rules() -> str:
    """`check` itself says what a rule found, and the fix."""
    rows = [(topic, names(r.name for r in listed)) for topic, listed in rules_by_topic().items()]
    return table(("Topic", "Rules"), rows)


def diagnoses() -> str:
    return table(("Rule", "Finds"), [(f"`{name}`", rule.about) for name, rule in DIAGNOSES.items()])


def reasons() -> str:
    """`status` itself gives a reason's message and fix."""
    by_state: dict[str, list[str]] = {}
    for reason in TerminationReason:
        retried = ", after retries" if reason.info.retry else ""
        by_state.setdefault(f"`{reason.info.state}`{retried}", []).append(reason)
    return table(("State", "Reasons"), [(state, names(each)) for state, each in by_state.items()])


def functions() -> str:
    return names(name for name in api.__all__ if inspect.isfunction(getattr(api, name))) + ".\n"


def names(each: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in each)


def table(titles: tuple[str, ...], rows: list[tuple[str, ...]]) -> str:
    lines = [titles, *rows]
    cells = [
        "| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |\n" for line in lines
    ]
    return cells[0] + "|" + "---|" * len(titles) + "\n" + "".join(cells[1:])


def current_pages() -> dict[Path, str]:
    parts = {
        "commands": commands,
        "keys": keys,
        "rules": rules,
        "diagnoses": diagnoses,
        "reasons": reasons,
        "api": functions,
    }
    pages = {DOCS / SCHEMA_NAME: json_schema()}
    for page in DOCS.glob("*.md"):
        text = page.read_text(encoding="utf-8")
        pages[page] = REGION.sub(lambda found: found[1] + parts[found[2]]() + found[3], text)
    return pages


if __name__ == "__main__":
    stale = {p: text for p, text in current_pages().items() if text != p.read_text("utf-8")}
    if stale and "--check" in sys.argv:
        sys.exit(f"Stale: {', '.join(path.name for path in stale)}. Fix: run `make docs`.")
    for path, text in stale.items():
        path.write_text(text, encoding="utf-8", newline="\n")
