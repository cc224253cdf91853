import logging
import time
from typing import TYPE_CHECKING

from longrein.cli.command import SET_HELP, Output, command, whole_number
from longrein.client.location import Location, parse_path
from longrein.errors import ExitCode

if TYPE_CHECKING:
    from longrein.client.training import TrainRequest

log = logging.getLogger(__name__)


@command(
    run="Resume this run, or start one with this id (default: resume the unfinished run that has "
    "the same build and trainer settings, or else start a new one).",
    set=SET_HELP,
    results="Continue from this folder of mlagents-learn's, such as results/MyRun, as a new run.",
    seeds="Train this many runs that differ only in seed, named RUN-s1, RUN-s2 and so on.",
    detach="Start the run and return at once.",
)
def train(
    location: Location,
    out: Output,
    run: str | None = None,
    detach: bool = False,
    seeds: str | None = None,
    set: tuple[str, ...] = (),
    results: str | None = None,
    within: str | None = None,
) -> ExitCode:
    """Check the job, start its run and follow it.

    Ctrl-C saves and stops a local run. On AWS it only stops following.

    Example: longrein train --local --set learning_rate=1e-4
    """
    from longrein.client.training import TrainRequest
    from longrein.config.time_limit import within_override

    given = (*set, *within_override(within))
    weights = parse_path("--results", results) if results else None
    request = TrainRequest(run, given, detach, weights)
    if seeds is not None:
        return _train_seeds(location, out, request, whole_number("--seeds", seeds))
    return train_and_show(location, out, request)


def train_and_show(location: Location, out: Output, request: "TrainRequest") -> ExitCode:
    from longrein.client import training
    from longrein.report.documents import status_document
    from longrein.report.terminal import Terminal
    from longrein.report.terminal.status import format_status

    state = training.train(location, request, Terminal())
    out.document(status_document(state, time.time()))
    if not state.ended:
        log.info(f"`{location.command('status', '--run', state.run)}` shows its progress.")
        return ExitCode.DONE if request.detach or not location.local else ExitCode.UNFINISHED
    out.text(format_status(location.complete_fix(state), time.time(), with_history=False))
    if state.snapshots:
        log.info(f"`{location.command('pull', '--run', state.run)}` fetches the results.")
    if state.state != "finished" and (request.overrides or request.weights):
        log.info(f"To resume this run, name it: `{location.command('train', '--run', state.run)}`.")
    return ExitCode.DONE if state.state == "finished" else ExitCode.UNFINISHED


def _train_seeds(location: Location, out: Output, request: "TrainRequest", count: int) -> ExitCode:
    from longrein.client.seeds import train_seeds
    from longrein.report.terminal import Terminal
    from longrein.report.terminal.status import format_status

    found = train_seeds(location, request, count, Terminal())
    out.document(found.document(time.time()))
    for state in (each for each in found.states if each.ended):
        out.text(format_status(location.complete_fix(state), time.time(), with_history=False), "")
    if found.answers:
        out.text(*found.answers)
        log.info(f"`{location.command('report', '--all')}` compares them with your other runs.")
    finished = sum(state.state == "finished" for state in found.states)
    is_waiting = not location.local and all(
        s.state == "finished" or not s.ended for s in found.states
    )
    if finished < count and is_waiting:
        log.info(f"`{location.command('runs')}` shows their progress.")
    elif finished < count:
        log.info(f"To resume them, give the same command again, with `--run {found.name}`.")
    return ExitCode.DONE if finished == count or is_waiting else ExitCode.UNFINISHED
