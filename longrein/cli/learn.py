import logging
import time
from functools import partial

from longrein.cli.command import SET_HELP, Output, command
from longrein.cli.play import show_episode, show_played
from longrein.client.learn_flags import LearnFlags
from longrein.errors import ExitCode

log = logging.getLogger(__name__)

_DEPRECATED = "Deprecated. It only gives a warning."


@command(
    config="Your trainer YAML. Write its path alone, with no --config before it.",
    env="Your build (default: the Unity Editor, which waits for you to press Play).",
    run_id="The run's id, and the name of its results folder (default: ppo).",
    resume="Go on with the run, from its folder or from the store, whichever is further.",
    force="Set aside the earlier run of this id, as ID-old-1, and start again.",
    initialize_from="Start from the weights of this run in the results folder.",
    inference="Don't train: watch the run play, as `play` does.",
    results_dir="Where the run's folder goes (default: results).",
    seed="Seeds the trainer and the environments (default: a random seed).",
    deterministic="Agents always take their most likely action.",
    num_envs="How many copies of the build run at once (default: 1; with --aws, as many as help).",
    num_areas="How many training areas each environment makes (default: 1).",
    base_port="The first environment's port (default: any free ports).",
    timeout_wait="Seconds that a build may take to start or to answer (default: 60).",
    max_lifetime_restarts="End the run after this many restarts of one environment. -1: no limit.",
    restarts_rate_limit_n="The same, for the restarts within one period (default: 1).",
    restarts_rate_limit_period_s="That period, in seconds (default: 60).",
    width="The width of the build's window, in pixels (default: 84).",
    height="Its height (default: 84).",
    quality_level="Unity's quality level (default: 5).",
    time_scale="Unity's Time.timeScale (default: 20).",
    target_frame_rate="Unity's Application.targetFrameRate (default: -1).",
    capture_frame_rate="Unity's Time.captureFramerate (default: 60).",
    no_graphics="Run the build with no window and no graphics.",
    no_graphics_monitor="The same, for all environments but the first.",
    torch_device="cpu, cuda, or cuda:N (default: a GPU if there is one).",
    debug="Write more to the trainer's log, which `logs` shows.",
    load=_DEPRECATED,
    train=_DEPRECATED,
    torch=_DEPRECATED,
    tensorflow=_DEPRECATED,
    aws="Train on AWS: write the project's files, show the price, ask, and bring the stack up.",
    yes="Answer yes to every question.",
    detach="Start the run and return at once. `pull` then fetches its results.",
    set=SET_HELP,
    env_args="The rest of the line is passed to the build. With `fab`, repeat it for each word.",
)
def learn(config: str | None, flags: LearnFlags, out: Output) -> ExitCode:
    """Train with the same command line as mlagents-learn. It needs no job file.

    Example: longrein learn config.yaml --env=Builds/Game --run-id=first --no-graphics
    """
    from longrein.client import learning
    from longrein.client.learn_inference import infer
    from longrein.report.terminal import Terminal
    from longrein.report.terminal.status import format_status

    request, terminal = learning.read_request(config, flags), Terminal(assume_yes=flags.yes)
    if request.line.checkpoint["inference"]:
        show_played(out, infer(request, terminal, partial(show_episode, out)))
        return ExitCode.DONE
    learned = learning.learn(request, terminal)
    state, location = learned.state, request.location
    out.document(learned.document)
    if not state.ended:
        log.info(f"`{location.command('status', '--run', state.run)}` shows its progress.")
        pull = location.command("pull", "--run", state.run, "--to", str(request.run.results_dir))
        log.info(f"`{pull}` fetches its latest results.")
        return ExitCode.DONE if flags.detach or flags.aws else ExitCode.UNFINISHED
    out.text(format_status(location.complete_fix(state), time.time(), with_history=False))
    if state.snapshots:
        log.info(f"The models, checkpoints and curves are in {learned.folder}.")
    if flags.aws:
        log.info("The idle host leaves by itself. `longrein down` removes all but the results.")
    return ExitCode.DONE if state.state == "finished" else ExitCode.UNFINISHED
