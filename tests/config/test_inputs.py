import pytest

from longrein.config.inputs import make_inputs
from longrein.config.load import load_job
from longrein.config.spec import RunSpec, Shapes
from longrein.errors import UserError
from tests.support.demos import demo
from tests.support.jobs import CHECKPOINT, ball, write_job
from tests.support.unity import agent, camera, write_player

IMITATION = ball(
    r"reward_signals: {gail: {demo_path: 'C:\game\Demos'}}",
    r"behavioral_cloning: {demo_path: demos\B.DEMO}",
    r"init_path: results\old\Ball\checkpoint.pt ",
)
FILES = {
    "Demos/a.demo": demo(3),
    "Demos/b.demo": demo(4),
    "Demos/b.demo.meta": "",
    "Demos/empty.demo": demo(0),
    "results/old/Ball/checkpoint.pt": CHECKPOINT,
    "results/old/Ball/Ball-500.pt": CHECKPOINT + b"500",
}


def staged(folder, trainer=None, platform="linux", **job):
    return make_inputs(load_job(write_job(folder, trainer, **job), platform), envs=2, gpu=None)


def contents(inputs):
    return {name: path.read_bytes() for name, path in inputs.files.items()}


def test_the_files_that_the_yaml_names_are_stored_under_plain_names(tmp_path):
    inputs = staged(tmp_path, IMITATION, files=FILES)
    settings = inputs.spec.trainer["behaviors"]["Ball"]
    assert settings["reward_signals"]["gail"]["demo_path"] == "demos/1"
    assert settings["behavioral_cloning"]["demo_path"] == "demos/2.demo"
    assert settings["init_path"] == "init/1.pt"
    assert contents(inputs) == {
        "demos/1/0001.demo": demo(3),
        "demos/1/0002.demo": demo(4),
        "demos/2.demo": demo(4),
        "init/1.pt": CHECKPOINT,
    }


def test_the_same_job_gives_the_same_inputs_in_any_folder(tmp_path):
    both = []
    for folder, steps in ((tmp_path / "here", "1000000"), (tmp_path / "far/away", "1e6")):
        write_player(folder / "build")
        trainer = IMITATION.replace("1000000", steps)
        both.append(staged(folder, trainer, build="build", more="name: a", files=FILES))
    stored = both[0].spec.model_dump_json()
    assert stored == both[1].spec.model_dump_json()
    assert contents(both[0]) == contents(both[1])
    assert RunSpec.model_validate_json(stored) == both[0].spec


@pytest.mark.parametrize(
    ("line", "checkpoint_settings", "content"),
    [
        ("", "{initialize_from: old}", CHECKPOINT),
        ("init_path: Ball-500.pt", "{initialize_from: old}", CHECKPOINT + b"500"),
        ("", "{initialize_from: old, results_dir: 'D:\\game\\results'}", CHECKPOINT),
        ("init_path: results/old/Ball", "{}", CHECKPOINT),
    ],
)
def test_each_way_to_name_a_checkpoint(tmp_path, line, checkpoint_settings, content):
    inputs = staged(
        tmp_path, f"{ball(line)}checkpoint_settings: {checkpoint_settings}", files=FILES
    )
    assert contents(inputs) == {inputs.spec.trainer["behaviors"]["Ball"]["init_path"]: content}


def test_of_an_old_runs_configuration_only_what_describes_the_job_takes_effect(tmp_path):
    spec = staged(
        tmp_path,
        ball()
        + "env_settings: {env_args: [--level, 010], num_areas: 3, timeout_wait: 90, seed: 5}\n"
        + "engine_settings: {time_scale: 5}\n"
        + "checkpoint_settings: {resume: true, force: true, run_id: old}\n"
        + "torch_settings: {device: cuda}\n",
    ).spec
    assert set(spec.trainer) == {"behaviors", "engine_settings"}
    assert spec.trainer["engine_settings"] == {"time_scale": 5}
    assert spec.env_args == ("--level", "010")
    assert (spec.num_areas, spec.timeout_seconds, spec.seed, spec.gpu) == (3, 90, 5, None)


def test_the_demo_of_another_scenes_behavior_is_uploaded_only_if_it_exists(tmp_path):
    write_player(tmp_path / "build")
    trainer = ball() + "".join(
        f"  {name}: {{behavioral_cloning: {{demo_path: {name}.demo}}}}\n"
        for name in ("Here", "Gone")
    )
    inputs = staged(tmp_path, trainer, build="build", files={"Here.demo": demo()})
    assert list(inputs.spec.trainer["behaviors"]) == ["Ball", "Here"]


def test_default_settings_bring_their_demo_for_agents_that_a_script_adds(tmp_path):
    write_player(tmp_path / "build", scene=[])
    trainer = "default_settings: {behavioral_cloning: {demo_path: a.demo}}"
    inputs = staged(tmp_path, trainer, build="build", files={"a.demo": demo()})
    assert (
        inputs.spec.trainer["default_settings"]["behavioral_cloning"]["demo_path"] in inputs.files
    )


def test_shapes_are_stored_only_where_the_files_tell_them_for_sure(tmp_path):
    write_player(
        tmp_path / "build", [agent(), agent(name="Odd", observables=1)], [agent(name="New")]
    )
    spec = staged(tmp_path, ball() + "  Odd: {}\n  New: {}", build="build").spec
    assert spec.shapes == {
        "Ball": Shapes(observations=[[8]], continuous_actions=2, discrete_branches=[])
    }


def test_a_missing_demo_is_an_error_when_inputs_are_staged(tmp_path):
    with pytest.raises(UserError, match=r"a\.demo"):
        staged(tmp_path, ball("behavioral_cloning: {demo_path: a.demo}"))


@pytest.mark.parametrize(
    ("build", "render"),
    [
        ("practice:arm", "none"),
        ("practice:symbols", "auto"),
        ("gym:CartPole-v1", "auto"),
        ("server", "none"),
        ("desktop", "auto"),  # a script may add a camera
    ],
)
def test_render_auto_becomes_none_only_where_no_camera_could_work(tmp_path, build, render):
    write_player(tmp_path / "server", boot="headless=\n")
    write_player(tmp_path / "desktop")
    assert staged(tmp_path, build=build).spec.render == render


def test_the_platform_picks_among_builds(tmp_path):
    write_player(tmp_path / "lin", [agent(camera())], name="My.app game", package="2.0.1")
    write_player(tmp_path / "win", system="windows")
    write_player(tmp_path / "mac", system="macos")
    builds = "{linux: lin, windows: win/Game.exe, macos: mac/Game.app}"
    for platform, executable, channels_last in (
        ("linux", "build/My.app game.x86_64", True),
        ("windows", "build/Game.exe", False),
        ("macos", "build/Game.app/Contents/MacOS/Game", False),
    ):
        inputs = staged(tmp_path, platform=platform, build=builds)
        player = inputs.spec.player
        assert (player.executable, player.platform) == (executable, platform)
        assert player.channels_last is channels_last
        assert executable in inputs.files


@pytest.mark.parametrize(
    ("more", "pipeline"),
    [
        ("", True),
        ("envs: 2", True),
        ("pipeline: true", True),
        ("envs: 1", False),
        ("deterministic: true", False),
        ("lean: false\npipeline: true", False),
        ("pipeline: false", False),
        ("envs: 1\npipeline: true", True),
    ],
)
def test_the_pipeline_is_on_unless_the_job_asks_for_a_run_that_repeats(tmp_path, more, pipeline):
    spec = staged(tmp_path, more=more).spec
    assert (spec.pipeline, spec.precision) == (pipeline, "float32")
