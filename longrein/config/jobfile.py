"""longrein.yaml. Reading it touches no other file, so it works after the build is gone."""

import json
import os
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from pydantic import ConfigDict, Field, field_serializer, field_validator

from longrein.config.blocks import MAX_STAGES, Assumptions, StageSettings, StopSettings, StrictModel
from longrein.config.cloud_settings import CloudSettings
from longrein.config.framework import DEFAULT_FRAMEWORK, FRAMEWORKS, get_framework
from longrein.config.overrides import Override, with_value
from longrein.config.paths import is_file
from longrein.config.reading.model_reader import read_model
from longrein.config.reading.yaml_file import SET_FLAG, Block, at_line, read_yaml
from longrein.config.spec import Platform, Render
from longrein.config.sweep_settings import SweepSettings
from longrein.config.time_limit import parse_time_limit
from longrein.errors import UserError

SCHEMA_NAME = "longrein.schema.json"
Text = Annotated[str, Field(min_length=1)]
# These say where the runs are kept, are secret, or have no one-line form.
NOT_OVERRIDABLE = ("name", "framework", "notify", "stages", "sweep")


class JobFile(StrictModel):
    """A longrein job. Paths are relative to this file."""

    model_config = ConfigDict(
        json_schema_extra={
            "if": {"properties": {"framework": {"const": DEFAULT_FRAMEWORK}}},
            "then": {"required": ["build"]},
        },
    )

    framework: str = Field(
        default=DEFAULT_FRAMEWORK,
        json_schema_extra={"enum": [*FRAMEWORKS]},
        description="What trains: ML-Agents on a build, or RLlib on your own code.",
    )
    trainer: Text = Field(description="Your trainer's YAML. It is never edited.")
    build: Text | Annotated[dict[Platform, Text], Field(min_length=1)] = Field(
        default="",
        description="Your Unity build for Linux (folder, executable or archive), or one for each"
        " system. For the Unity Editor: editor."
        " Without Unity: practice, practice:SCENE or gym:ID.",
        examples=["build/", "practice:hunters", "gym:CartPole-v1"],
    )
    code: str = Field(
        default="",
        description="For RLlib, in place of build: the folder of your code and requirements.txt.",
        examples=["code/"],
    )
    name: str = Field(
        default="", max_length=200, description="The job's name. Default: the folder's name."
    )
    envs: Literal["auto"] | Annotated[int, Field(ge=1, le=1024)] = Field(
        default="auto",
        description="How many environments (running copies of your build) run at once.",
    )
    seed: int = Field(
        default=1, ge=0, le=2**31 - 2**16, description="Seeds the trainer and the environments."
    )
    budget: float = Field(
        default=10, gt=0, description="US dollars for one run, restarts included."
    )
    within: str | None = Field(
        default=None,
        description="The time that a run or a sweep may take. It gets the cheapest host that makes"
        " it.",
        examples=["8h", "1h30m"],
    )
    save_every: float = Field(default=60, gt=0, description="Seconds between snapshots.")
    stall_timeout: Literal["auto"] | Annotated[float, Field(ge=1)] = Field(
        default="auto",
        description="Seconds without a new step, after which a behavior counts as stalled.",
    )
    lean: bool = Field(
        default=True, description="false: use the unchanged, slower ML-Agents trainer."
    )
    deterministic: bool = Field(
        default=False,
        description="Step the environments in lockstep, so that a seed always gives the same"
        " weights.",
    )
    pipeline: Literal["auto"] | bool = Field(
        default="auto",
        description="true: environments play during updates, which is faster. false: they take"
        " turns, as in ML-Agents. auto: true, except with `envs: 1` or `deterministic: true`.",
    )
    precision: Literal["auto", "float32", "bfloat16"] = Field(
        default="auto",
        description="Of the pipeline's matrix products. bfloat16 is used only where it proves"
        " faster. auto: float32.",
    )
    render: Render = Field(default="auto", description="How a build with a camera sensor renders.")
    like_mlagents_learn: bool = Field(
        default=False,
        description="Show the build's window, and follow the trainer YAML's base_port and limits"
        " on restarts, as mlagents-learn does. `learn` sets it.",
    )
    stop: StopSettings = Field(
        default_factory=StopSettings, description="Reasons to finish before max_steps."
    )
    stages: tuple[StageSettings, ...] = Field(
        default=(),
        max_length=MAX_STAGES,
        description="Changes to the trainer's settings during the run, such as an end to GAIL.",
    )
    notify: str = Field(
        default="",
        repr=False,
        description="A webhook that is called when a run ends: its URL, or $NAME of an environment"
        " variable that holds it.",
    )
    sweep: SweepSettings | None = Field(
        default=None, description="Many trials of this job, for the sweep command."
    )
    ignore: tuple[Text, ...] = Field(
        default=(), description="Rules of check, and diagnoses, to skip."
    )
    assume: Assumptions = Field(
        default_factory=Assumptions, description="Figures for plan, in place of its own."
    )
    cloud: CloudSettings = Field(
        default_factory=CloudSettings, description="Where and on what the job runs on AWS."
    )

    @property
    def wants_pipeline(self) -> bool:
        if self.pipeline == "auto":  # these two keys ask for a run that a seed repeats
            return self.lean and self.envs != 1 and not self.deterministic
        return self.lean and self.pipeline

    @property
    def stall_seconds(self) -> float | None:
        return None if self.stall_timeout == "auto" else self.stall_timeout

    @property
    def within_seconds(self) -> float | None:
        return None if self.within is None else parse_time_limit(self.within)

    @field_validator("within")
    @classmethod
    def _is_a_time(cls, written: str | None) -> str | None:
        if written is not None:
            parse_time_limit(written)
        return written

    @field_serializer("notify")
    def _without_the_secret(self, written: str) -> str:
        return "(hidden)" if "/" in written else written


@dataclass(frozen=True)
class JobFileSource:
    """A job file's settings, and the line of each key."""

    settings: JobFile
    label: str
    lines: Mapping[str, int]
    overrides: tuple[str, ...] = ()  # as given to --set
    inherited: tuple[
        str, ...
    ] = ()  # those of them that were given to `up`, and not to this command

    @property
    def own_overrides(self) -> tuple[str, ...]:
        return tuple(each for each in self.overrides if each not in self.inherited)

    @property
    def trainer_overrides(self) -> list[Override]:
        """The overrides that are for the trainer YAML, and not for the job file."""
        return [each for each in map(Override.parse, self.overrides) if not _is_job_key(each)]

    def where(self, key: str) -> str:
        return at_line(self.label, self.lines[key]) if key in self.lines else self.label

    def missing(self, key: str) -> UserError:
        """The error for a key that the job's framework needs."""
        message = f"{key} has no value." if key in self.lines else f"The key {key} is missing."
        fix = f"Add a line `{key}: ...`. {JobFile.model_fields[key].description}"
        return UserError(message, where=self.where(key), fix=fix)


def load_job_file(path: Path) -> JobFile:
    return read_job_file(path).settings


def read_job_file(path: Path, overrides: Sequence[str] = ()) -> JobFileSource:
    """If the overrides name the trainer YAML, as those of `learn` do, the file need not exist."""
    label = str(path) if not path.is_absolute() else path.name
    if os.path.exists(path):  # noqa: PTH110 (Path.exists raises on a name that is too long)
        root = _read_root(path, label)
    elif names_trainer(overrides):
        root = Block()
    else:
        raise _not_found(path)
    for override in filter(_is_job_key, map(Override.parse, overrides)):
        keys = tuple(override.key.split("."))
        if not _may_override(override):
            message = f"{keys[0]} can't be set from the command line."
            raise UserError(message, where=SET_FLAG, fix=f"Set it in {label}.")
        root = with_value(root, keys, override.value)
    settings = read_model(JobFile, root, label)
    # macOS keeps a folder's accents apart from their letters. The name is the same on any laptop.
    name = unicodedata.normalize("NFC", settings.name or path.resolve().parent.name or "job")
    settings = settings.model_copy(update={"name": name})
    source = JobFileSource(settings, label, root.lines, tuple(overrides))
    get_framework(settings.framework).validate_job_file(source)
    return source


def names_trainer(overrides: Sequence[str]) -> bool:
    return any(Override.parse(each).key == "trainer" for each in overrides)


def _read_root(path: Path, label: str) -> Block:
    document = read_yaml(path, label)
    for finding in document.findings:
        if finding.level == "error":
            raise finding.as_error()
    _reject_trainer_yaml(document.root, label)
    return document.root


def _may_override(override: Override) -> bool:
    is_left_out = override.key in ("stages", "sweep") and override.value is None
    is_fixed = override.key.partition(".")[0] in NOT_OVERRIDABLE
    return not is_fixed or is_left_out or override.key == "cloud.gpu"


def _is_job_key(override: Override) -> bool:
    return override.key.partition(".")[0] in JobFile.model_fields


def _not_found(path: Path) -> UserError:
    fix = (
        "Run `longrein init` in the job's folder, or name the job file with --job. To train with "
        "no job file, use `longrein learn`."
    )
    for above in (Path("..", path), Path("../..", path)):
        if not path.is_absolute() and is_file(above):
            fix = f"There is one at {above}: go to its folder, or name it with --job."
    for twin in (f"{path}.txt", f"{os.path.splitext(path)[0]}.yml"):  # noqa: PTH122
        if is_file(Path(twin)):
            fix = f"Rename {Path(twin).name} to {path.name}."
    return UserError("There is no such job file.", where=str(path), fix=fix)


def _reject_trainer_yaml(root: Block, label: str) -> None:
    if "trainer" not in root and any(get_framework(name).recognizes(root) for name in FRAMEWORKS):
        raise UserError(
            "This is a trainer YAML, not a job file.",
            where=label,
            fix=f"Run `longrein init --trainer {label}` to write a job file that names it.",
        )


def json_schema() -> str:
    """With it, an editor completes the job file's keys and marks mistakes."""
    schema = JobFile.model_json_schema() | {"title": "longrein.yaml"}
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return json.dumps(dialect | schema, indent=2) + "\n"
