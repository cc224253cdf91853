"""One row for each thing that a rule finds: a small job, the level, the cause and the fix."""
# ruff: noqa: E501 (a table reads best with one row to a line)

import shutil
from collections.abc import Callable
from dataclasses import dataclass, field

import pytest

from longrein.check import check_job
from longrein.check.rules import all_rules
from tests.check import course_cases, rllib_cases, sweep_cases
from tests.support.demos import demo
from tests.support.jobs import CHECKPOINT, LFS_POINTER, ball, checkpoint, write_files, write_job
from tests.support.unity import ELF, agent, camera, grid, linking_to, rays, write_player


@dataclass
class Case:
    trainer: str = ball()
    scene: list | None = None
    player: dict = field(default_factory=dict)
    files: dict = field(default_factory=dict)
    build: str = "build"
    more: str = ""
    then: Callable = lambda build: None

    def check(self, folder):
        write_player(folder / "build", self.scene, **self.player)
        path = write_job(folder, self.trainer, build=self.build, more=self.more)
        write_files(folder, self.files)
        self.then(folder / "build")
        return check_job(path)


def without(name):
    return lambda build: (shutil.rmtree if (build / name).is_dir() else type(build).unlink)(
        build / name
    )


def renamed(build):
    (build / "Game_Data").rename(build / "Old_Data")


def lessons(behavior, last=""):
    return ball() + (
        "environment_parameters:\n  wall:\n    curriculum:\n"
        f"      - {{name: a, value: 1, completion_criteria: {{behavior: {behavior}}}}}\n"
        f"      - {{name: b, value: 2{last}}}\n"
    )


SELF_PLAY_LESSONS = lessons("Ball").replace(ball(), ball("self_play: {}"))
TWO_TEAMS = [agent(), agent(team=1)]

GAIL = ball("reward_signals: {gail: {demo_path: a.demo}}")
FOLDER = ball("behavioral_cloning: {demo_path: demos}")
INIT = ball(r"init_path: results\scenario1\arm\checkpoint.pt")
HUNTERS = (
    "default_settings: {trainer_type: ppo}\n" + ball(name="Hunter") + "  Prey: {max_steps: 1.0e6}"
)
EYES = [agent(camera())]
DEFAULTS = "default_settings: {max_steps: 2e6}\n"

# fmt: off
FOUND = [
    ("job-file", "error", Case(more="budjet: 1"), "budjet", "budget"),
    ("trainer-file", "error", Case(then=without("../config.yaml")), "Looked in", "job file's folder"),
    ("bad-value", "error", Case(ball("threaded: 7")), "threaded", "true or false"),
    ("unknown-key", "warning", Case(ball("network_settings: {hiden_units: 8}")), "silently ignore", "hidden_units"),
    ("unknown-key", "warning", Case("Ball: {max_steps: 1e6, bacth_size: 8}"), "bacth_size", "batch_size"),
    ("duplicate-key", "warning", Case(ball("max_steps: 1000000")), "line 4", "Keep one"),
    ("plugin-trainer", "warning", Case(ball().replace("ppo", "dqn")), "plug-in", "ppo, poca or sac"),
    ("translated", "note", Case("Ball: {max_steps: 1e6}"), "flat format", "shows the result"),
    ("no-effect", "note", Case(ball() + "checkpoint_settings: {resume: true}"), "resume", "--run"),
    ("ignore-list", "warning", Case(more="ignore: [no-agent]"), "no rule", "no-agents"),
    ("defaults-from-yaml", "note", Case(ball() + "env_settings: {num_envs: 6}"), "envs: 6", "longrein.yaml"),

    ("il2cpp-build", "error", Case(player={"package": None}), "IL2CPP", "Scripting Backend to Mono"),
    ("protocol-mismatch", "error", Case(player={"package": "1.0.8", "protocol": "1.0.0"}), "refuses trainers newer than 0.25", "2.0 or later"),
    ("old-package", "warning", Case(player={"package": "1.0.7", "protocol": "1.0.0"}), "1.0.7", "2.0 or later"),
    ("build-incomplete", "error", Case(files={"build/UnityPlayer.so": b""}), "UnityPlayer.so", "again"),
    ("build-incomplete", "error", Case(files={"build/Game_Data/Plugins/libgrpc_csharp_ext.x64.so": bytes(4096)}), "empty or damaged", "again"),
    ("missing-library", "warning", Case(files={"build/UnityPlayer.so": linking_to("libc.so.6", "libmujoco.so.3")}), '"UnityPlayer.so" needs libmujoco.so.3, which', "cloud.apt"),
    ("missing-library", "note", Case(files={"build/Game_Data/Plugins/a.so": linking_to("libusb-1.0.so.0")}, more="cloud: {apt: [libusb-1.0-0]}"), "unless cloud.apt", "cloud.apt"),
    ("unnamed-agents", "note", Case(scene=[agent(name="")]), "a script names them", "--probe"),
    ("unnamed-agents", "note", Case(DEFAULTS + ball(), [agent(name=""), agent(name="Other")]), "a script names them", "--probe"),
    ("build-missing", "error", Case(build="gone"), "Looked in", "build: practice"),
    ("build-missing", "error", Case(build="practise:arm"), "not found", "practice:arm"),
    ("build-missing", "error", Case(build="practice:hunter"), "no scene", "practice:hunters"),
    ("build-missing", "error", Case(build="{windows: build}"), "needs one for linux", "`linux:"),
    ("build-missing", "error", Case(build="game", files={"game/Assets/a.cs": ""}), "Unity project", "Build"),
    ("build-missing", "error", Case(build="b.zip", files={"b.zip": LFS_POINTER}), "Git LFS", "git lfs pull"),
    ("wrong-platform", "error", Case(player={"system": "windows"}), "Windows build", "Linux Build Support"),
    ("wrong-platform", "error", Case(player={"system": "macos"}), "macOS build", "switch the platform"),
    ("wrong-platform", "warning", Case(files={"build/Game.x86_64": ELF.replace(b"\x3e", b"\xb7")}), "ARM64", "Intel"),
    ("build-incomplete", "error", Case(then=without("Game_Data")), '"Game_Data" is missing', "whole folder"),
    ("build-incomplete", "error", Case(then=renamed), '"Game_Data" is missing', 'Rename "Old_Data"'),
    ("build-incomplete", "error", Case(then=without("UnityPlayer.so")), "UnityPlayer.so", "whole folder"),
    ("build-incomplete", "error", Case(then=without("Game.x86_64")), "No executable", "whole folder"),
    ("build-incomplete", "error", Case(files={"build/Game.x86_64": ""}), "not a program", "copy it again"),
    ("build-incomplete", "warning", Case(then=without("Game_Data/Plugins")), "gRPC", ".gitignore"),
    ("build-incomplete", "warning", Case(then=without("Game_Data/Managed")), "Managed", "whole folder"),
    ("lfs-pointer", "error", Case(files={"build/UnityPlayer.so": LFS_POINTER}), "UnityPlayer.so", "git lfs pull"),
    ("scenes-unreadable", "warning", Case(files={"build/Game_Data/level0": "?"}), "level0", "build or copy"),
    ("protocol-mismatch", "error", Case(player={"package": "2.0.1", "protocol": "0.15.0"}), "0.15.0", "Update"),
    ("old-package", "warning", Case(scene=[agent(package="1.0")], player={"package": "unreadable"}), "older than 2.0", "Update"),
    ("old-package", "note", Case(scene=EYES, player={"package": "2.0.1"}), "height, width", "same package"),
    ("blind-camera", "error", Case(scene=EYES, player={"boot": "headless="}), "server build", "not Dedicated"),
    ("blind-camera", "error", Case(scene=EYES, more="render: none"), "blank", "render: auto"),
    ("blind-camera", "error", Case(ball() + "engine_settings: {no_graphics: true}", EYES), "blank", "Remove no_graphics"),
    ("blind-camera", "error", Case(ball(name="SymbolFinder"), build="practice:symbols", more="render: none"), "blank", "render: auto"),
    ("blind-camera", "warning", Case(scene=EYES, player={"boot": "dedicatedServer-a=1"}), "looks like", "not Dedicated"),

    ("behavior-name", "error", Case(ball(name="ball")), 'no behavior "ball"', 'Rename "ball" to "Ball"'),
    ("behavior-name", "error", Case(scene=[agent(), agent(name="Foe")]), "stop with an error", 'block for "Foe"'),
    ("behavior-name", "error", Case(DEFAULTS + ball(name="Roller")), "stop at 2,000,000", 'to "Ball"'),
    ("behavior-name", "warning", Case(ball() + "  Spawned: {}"), '"Spawned"', "script adds"),
    ("behavior-name", "warning", Case(player={"prefabs": [agent(name="Foe")]}), '"Foe"', "Add a block"),
    ("unusable-name", "error", Case(ball(name="Red:1"), [agent(name="Red:1")]), 'as "1"', "Rename"),
    ("unusable-name", "error", Case(ball(name="../up"), build="practice"), "folder", "Rename"),
    ("unusable-name", "warning", Case(ball(name="a*b"), build="practice"), "not every system", "Rename"),
    ("default-max-steps", "warning", Case("behaviors: {Ball: {}}"), "500,000", "Set max_steps"),
    ("not-training", "error", Case(scene=[agent(kind=1)]), "Heuristic Only", "to Default"),
    ("not-training", "error", Case(scene=[agent(kind=2)]), "Inference Only", "to Default"),
    ("not-training", "note", Case(scene=[agent(), agent(name="Foe", kind=2)]), '"Foe"', "to Default"),
    ("no-agents", "warning", Case(scene=[]), "has an agent", "scene list"),
    ("no-agents", "warning", Case(scene=[agent(active=False)]), "switched off", "script adds"),
    ("no-decisions", "warning", Case(scene=[agent(decides=False)]), "too long to respond", "Decision Requester"),
    ("agent-shapes", "warning", Case(scene=[agent(), agent(floats=9)]), "differ", "the same"),
    ("agent-shapes", "warning", Case(scene=[agent(floats=0)]), "observes nothing", "Space Size"),
    ("agent-shapes", "warning", Case(scene=[agent(continuous=0)]), "no actions", "Set Actions"),
    ("self-play-one-team", "warning", Case(ball("self_play: {}")), "one team", "Team Id"),
    ("self-play-one-team", "error", Case(ball("self_play: {}", name="arm"), build="practice:arm"), "one team", "remove self_play"),

    ("more-envs-than-buffer", "warning", Case(build="practice", more="envs: 64"), "40 of the 64", "envs: 40"),
    ("batch-and-buffer", "error", Case(ball("hyperparameters: {batch_size: 20480}")), "10,240", "multiple"),
    ("batch-and-buffer", "warning", Case(ball("hyperparameters: {buffer_size: 2e6}")), "first learns", "Raise max_steps"),
    ("memory-sizes", "error", Case(ball("network_settings: {memory: {memory_size: 7}}")), "even", "8"),
    ("memory-sizes", "error", Case(ball("network_settings: {memory: {sequence_length: 2048}}")), "1024", "multiple"),
    ("memory-sizes", "warning", Case(ball("network_settings: {memory: {sequence_length: 128}}")), "padding", "time_horizon"),
    ("nothing-to-learn", "error", Case(ball("reward_signals: {}")), "no reward", "extrinsic"),
    ("nothing-to-learn", "error", Case(ball("reward_signals: {extrinsic: {gamma: 99}}")), "99", "0.99"),
    ("nothing-to-learn", "warning", Case(ball("hyperparameters: {learning_rate: 0}")), "is 0", "3.0e-4"),
    ("image-too-small", "error", Case(scene=[agent(grid(16, 16))]), "at least 20", "resnet"),
    ("curriculum-behavior", "error", Case(lessons("Bal")), "never end", '"Ball"'),
    ("curriculum-self-play", "warning", Case(SELF_PLAY_LESSONS, TWO_TEAMS), "does not rise with skill", "measure: progress"),
    ("stop-never-met", "warning", Case(ball("self_play: {}"), TWO_TEAMS, more="stop: {reward: 1}"), "does not rise with skill", "max_steps"),
    ("curriculum-measure", "error", Case(lessons("Ball, measure: elo")), "no self_play", "Add `self_play`"),
    ("curriculum-measure", "error", Case(lessons("Ball, measure: group_reward")), "only POCA", "poca"),
    ("curriculum-measure", "error", Case(lessons("Ball, measure: rewrd")), '"rewrd"', "Write reward"),
    ("longrein-only-measure", "note", Case(lessons("Ball, measure: Game/Goals")), "mlagents-learn can't read", "reward and progress"),
    ("last-lesson", "note", Case(lessons("Ball", ", completion_criteria: {behavior: X}")), "until max_steps", "Remove"),

    ("demo-missing", "error", Case(GAIL), "Looked in", "beside the job file"),
    ("demo-missing", "error", Case(GAIL, files={"Assets/a.demo": demo()}), "not found", '"Assets/a.demo"'),
    ("demo-missing", "error", Case(FOLDER, files={"demos/a.txt": ""}), "no .demo", "holds the files"),
    ("demo-damaged", "error", Case(GAIL, files={"a.demo": LFS_POINTER}), "Git LFS", "git lfs pull"),
    ("demo-damaged", "error", Case(GAIL, files={"a.demo": "some words"}), "not a demonstration", "Record"),
    ("demo-damaged", "error", Case(GAIL, files={"a.demo": demo(closed=False)[:-5]}), "after 9 steps", "Record"),
    ("demo-damaged", "warning", Case(GAIL, files={"a.demo": demo(header_steps=3)}), "header says 3", "Record"),
    ("demo-empty", "error", Case(GAIL, files={"a.demo": demo(0)}), "empty", "Record checked"),
    ("demo-empty", "warning", Case(FOLDER, files={"demos/a.demo": "", "demos/b.demo": demo()}), "empty", "Record"),
    ("demo-shape", "error", Case(GAIL, files={"a.demo": demo(shapes=[(9,)])}), 'observes 9, but "Ball" observes 8', "again"),
    ("demo-shape", "error", Case(GAIL, files={"a.demo": demo(continuous=0, branches=(5,))}), "a branch of 5", "again"),
    ("demo-shape", "warning", Case(GAIL, files={"a.demo": demo(shapes=[(3,), (8,)])}), "3 and 8", "again"),
    ("demo-shape", "error", Case(FOLDER, files={"demos/a.demo": demo(), "demos/b.demo": demo(continuous=1)}), '"b.demo"', "Keep only"),
    ("init-path", "error", Case(INIT), "Looked in", "remove the setting"),
    ("init-path", "error", Case(ball() + "checkpoint_settings: {initialize_from: old}"), "results/old/Ball/checkpoint.pt", "Copy"),
    ("init-path", "error", Case(ball("init_path: a.onnx"), files={"a.onnx": b"\x08\x04"}), "not a PyTorch", ".pt"),
    ("init-path", "error", Case(ball("init_path: a.pt"), files={"a.pt": b"PK\x03\x04"}), "is incomplete", "Copy"),
    ("init-path-shape", "warning", Case(ball("init_path: a.pt"), files={"a.pt": checkpoint(units=64)}), "hidden_units 64, not 128", "the settings"),
    ("init-path-shape", "warning", Case(ball("init_path: a.pt"), files={"a.pt": checkpoint(inputs=9)}), "9 inputs, not 8", "the build"),
    ("init-path-shape", "warning", Case(ball("init_path: a.pt"), files={"a.pt": checkpoint(actions=1)}), "1 continuous action, not 2", "right checkpoint"),
    ("found-elsewhere", "note", Case(GAIL.replace("a.demo", r"'D:\x\a.demo'"), files={"demos/a.demo": demo()}), '"demos/a.demo"', "correct"),
]

SOUND = {
    "libraries of the image and of the build": Case(files={"build/UnityPlayer.so": linking_to("libgtk-3.so.0", "libdl.so", "libown.so"), "build/libown.so": ELF}),
    "Unity 6's place for the plug-in": Case(player={"plugins": "Plugins/AnyCPU"}),
    "no execute bit": Case(then=lambda build: (build / "Game.x86_64").chmod(0o644)),
    "a camera": Case(scene=EYES),
    "a grid on a server": Case(scene=[agent(grid())], player={"boot": "headless="}),
    "no_graphics overridden": Case(ball() + "engine_settings: {no_graphics: true}", EYES, more="render: software"),
    "only defaults": Case(DEFAULTS),
    "two teams": Case(ball("self_play: {}"), [agent(), agent(team=1)]),
    "two behaviors as rivals": Case(ball("self_play: {}") + "  Foe: {self_play: {}, max_steps: 1e6}", [agent(), agent(name="Foe", team=1)]),
    "self-play with lessons by progress": Case(SELF_PLAY_LESSONS.replace("Ball}", "Ball, measure: progress}"), TWO_TEAMS),
    "a lesson with a team": Case(lessons("'Ball?team=0'")),
    "a header that says 0 steps": Case(GAIL, files={"a.demo": demo(closed=False)}),
    "a demo of an older package": Case(GAIL, [agent(camera(40, 30), rays())], files={"a.demo": demo(shapes=[(30, 40, 3), (35,), (8,)])}),
    "a Windows init_path": Case(INIT, files={"results/scenario1/arm/checkpoint.pt": CHECKPOINT}),
    "a checkpoint that fits": Case(ball("init_path: a.pt"), EYES, files={"a.pt": checkpoint(inputs=8 + 128)}),
    "an ignored rule": Case(scene=[agent(kind=1)], more="ignore: [not-training]"),
}
# fmt: on
FOUND += [(rule, level, Case(more=more), *rest) for rule, level, more, *rest in course_cases.CASES]
FOUND += [(rule, level, Case(more=more), *rest) for rule, level, more, *rest in sweep_cases.CASES]
SOUND |= {name: Case(more=more) for name, more in sweep_cases.SOUND.items()}
FOUND += rllib_cases.FOUND
SOUND |= rllib_cases.SOUND


@pytest.mark.parametrize(
    ("rule", "level", "case", "cause", "fix"), FOUND, ids=[row[0] for row in FOUND]
)
def test_a_rule_gives_the_cause_and_the_fix(tmp_path, rule, level, case, cause, fix):
    report = case.check(tmp_path)
    finding = next(each for each in report.findings if each.level != "note" or level == "note")
    assert (finding.rule, finding.level) == (rule, level)
    assert cause in finding.message
    assert fix in finding.fix
    assert len(report.errors) == (level == "error")


@pytest.mark.parametrize("name", SOUND)
def test_a_valid_job_has_no_finding(tmp_path, name):
    assert SOUND[name].check(tmp_path).findings == ()


def test_every_rule_has_a_row():
    # A probe needs the trainer: the runtime's test_displays.py has that rule.
    assert {row[0] for row in FOUND} | {"probe-failed"} == all_rules().keys()


def test_hunters_is_told_why_it_would_stop_at_half_a_million(tmp_path):
    report = Case(HUNTERS, build="practice:hunters").check(tmp_path)
    assert {(error.where, error.fix) for error in report.errors} == {
        ("config.yaml:3", 'Rename "Hunter" to "HunterAgent".'),
        ("config.yaml:6", 'Rename "Prey" to "PreyAgent".'),
    }
    assert all("default_settings and stop at 500,000 steps" in e.message for e in report.errors)


def test_a_rule_about_an_unreadable_job_cannot_be_ignored(tmp_path):
    report = Case(build="gone", more="ignore: [build-missing]").check(tmp_path)
    assert [finding.rule for finding in report.findings] == ["build-missing", "ignore-list"]
