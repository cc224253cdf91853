import importlib
import pkgutil
import shlex
import subprocess
import sys

import pytest

import longrein as kit
from longrein.cli.program import collection
from longrein.client.location import Location, command_line, parse_path
from longrein.config.inputs import make_inputs
from longrein.config.load import load_job
from longrein.runner.create import create_or_resume
from longrein.store import open_store
from tests.support.cli import LocalJob, longrein
from tests.support.jobs import write_job


@pytest.mark.parametrize(
    "line, fix",
    [
        ("trian", "Write train."),
        ("train --locl", "Write --local."),
        ("train --local --resume", "resumes by itself"),
        ("train --set max_steps 2000", "`--set max_steps=2000`"),
        ("report --local hunters-1", "`--run hunters-1`"),
        ("status --run", "`longrein COMMAND --help`"),
        ("train --local --seed 3", "`longrein train --local --set seed=3`"),
        ("train --num-envs=4 --run-id a", "`longrein train --set envs=4 --run a`"),
        ("train --local --results-dir out", "`longrein pull --local --to out`"),
        ("pull --results-dir out", "`longrein pull --to out`"),
        ("report --results-dir out", "`longrein report --results out`"),
        ("status --run a --run b", '`longrein status --run a`, and run it again for "b"'),
        ("status --run a b", "takes one run"),
        ("doctor --local", "Its flags are --job and --json."),
    ],
)
def test_a_mistake_on_the_command_line_gets_its_own_fix(line, fix):
    done = longrein(*line.split())
    assert done.code == 2 and fix in done.err


@pytest.mark.skipif(sys.platform == "win32", reason="it splits the hint as a POSIX shell would")
@pytest.mark.parametrize(
    "flags, expected",
    [
        ("--seed 3 --num-envs=2 --env practice:arm", {"seed": 3, "envs": 2}),
        ("--num-areas 2 --env-args -l 'a b'", {"num_areas": 2, "env_args": ("-l", "a b")}),
        ("--timeout-wait 9 --torch-device cpu --resume", {"timeout_seconds": 9, "gpu": False}),
        ("--time-scale 5 --width=9", {"engine_settings": {"time_scale": 5, "width": 9}}),
        ("--base-port 7000 --deterministic", {"env_settings": {"base_port": 7000}}),
    ],
)  # fmt: skip
def test_the_line_that_replaces_old_flags_does_what_they_did(tmp_path, flags, expected):
    told = longrein("train", *shlex.split(flags)).err
    _, command, *words = shlex.split(told.split("Write `")[1].split("`")[0])
    assert command == "train" and set(words[::2]) == {"--set"}
    job = load_job(write_job(tmp_path, more="envs: 1"), overrides=words[1::2])
    spec = make_inputs(job, envs=job.settings.envs, gpu=job.settings.cloud.gpu_asked).spec
    assert {key: (vars(spec) | spec.trainer)[key] for key in expected} == expected


def test_train_with_a_trainer_yaml_is_sent_to_learn(tmp_path, monkeypatch):
    monkeypatch.chdir(write_job(tmp_path).parent)
    told = longrein("train", "config.yaml", "--local", "--run-id", "a").err
    assert "`longrein learn config.yaml --run-id a`" in told


def test_hints_keep_the_local_flag(tmp_path, monkeypatch):
    job = LocalJob(tmp_path)
    hint = command_line("longrein", "runs", "--job", str(job.file), "--local")
    assert f"`{hint}` lists the runs." in job("status", "--run", "typo").err
    (tmp_path / ".longrein/runs").mkdir(parents=True, exist_ok=True)
    told = longrein("status", "--job", job.file).err
    assert "has local runs" in told and told.count("--local") == 1
    monkeypatch.chdir(tmp_path / ".longrein")
    assert "There is one at" in longrein("check").out


@pytest.mark.parametrize(
    "written, shown",
    [
        ("longrein pull --best", "longrein pull --job a.yaml --local --store s --best"),
        ("longrein check --probe", "longrein check --job a.yaml --local --probe"),
        ("longrein up", "longrein up --job a.yaml"),
        ("longrein init --trainer a.yaml", "longrein init --trainer a.yaml"),
        ("longrein runs --local", "longrein runs --local"),
    ],
)
def test_a_hint_takes_the_flags_that_its_command_has(written, shown):
    assert Location("a.yaml", True, "s").complete_commands(f"Try `{written}`.") == f"Try `{shown}`."


def test_every_hinted_command_parses():
    flags = Location("a.yaml", True, "s")
    for context in collection().to_contexts():
        hint = flags.complete_commands(f"`longrein {context.name} `")
        hinted = {word for word in hint.split() if word.startswith("--")}
        assert hinted <= {*context.flags}


def test_check_and_plan_take_set(tmp_path):
    job = LocalJob(tmp_path)
    assert job("plan", "--json", "--set", "envs=3").json["envs"] == 3
    settings = job("check", "--json", "--set", "sequence_length=8").json["behaviors"]["B"]
    assert settings["network_settings"]["memory"]["sequence_length"] == 8


@pytest.mark.skipif(sys.platform == "win32", reason="there, these are its own paths")
def test_a_windows_path_makes_no_odd_folder():
    assert parse_path("--model", r"..\Game\Assets").parts == ("..", "Game", "Assets")
    with pytest.raises(kit.errors.UserError, match="Windows drive"):
        parse_path("--model", r"C:\Game")


def test_every_command_can_import_what_it_loads_late():
    for package in ("cli", "client"):
        for module in pkgutil.walk_packages(
            [f"{kit.__path__[0]}/{package}"], f"longrein.{package}."
        ):
            assert importlib.import_module(module.name)


def test_status_says_how_to_resume_locally(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    job = load_job(write_job(tmp_path))
    create_or_resume(open_store(".longrein"), make_inputs(job, envs=1, gpu=False), "first")
    for command in ("stop", "status"):
        assert "`longrein train --local --run first` goes on" in longrein(command, "--local").out


def test_help_imports_nothing_that_is_slow():
    script = "import sys, longrein.cli.program as p; p.collection(); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"boto3", "pydantic", "rich", "pulumi", "ray"} & {*loaded}


def test_the_resume_hint_quotes_the_runs_id(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    job = load_job(write_job(tmp_path))
    create_or_resume(open_store(".longrein"), make_inputs(job, envs=1, gpu=False), "my run")
    said = longrein("stop", "--local").out.replace('"', "'")  # Windows quotes with "
    assert "`longrein train --local --run 'my run'` goes on" in said
