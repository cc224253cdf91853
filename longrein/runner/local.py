"""Trains a run on this machine: in this process, or in one that outlives the terminal."""

import ctypes
import hashlib
import os
import signal
import socket
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePath

from longrein.assets import cache_folder
from longrein.core.reasons import TerminationReason as Reason
from longrein.errors import UserError
from longrein.files import WINDOWS_MAX_PATH
from longrein.processes import delaying_console_close, start_detached, staying_awake
from longrein.runner.context import Interruption, RunContext, SceneCheck
from longrein.runner.loop import run_to_verdict
from longrein.store import Damaged, Run, RunState, open_store
from longrein.store.names import folder_name
from longrein.store.records import termination

DETACHED_LOG = "detached.log"  # a detached runner writes nothing but the traceback of a crash
STOP_SIGNALS = ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK")


def train_locally(
    run: Run,
    on_state: Callable[[RunState, str | None], None] = lambda state, store_error: None,
    on_stop: Callable[[], None] = lambda: None,
    check_scene: SceneCheck = lambda behaviors: None,
) -> RunState:
    """Ctrl-C saves and stops. A second one gives up the save."""
    _require_short_paths(run)
    with stop_signals() as signalled, staying_awake():
        has_reported = False

        def interruption() -> Interruption | None:
            nonlocal has_reported
            if not signalled:
                return None
            if not has_reported:
                has_reported = True
                with suppress(OSError):
                    on_stop()
            return Interruption("stopped", termination(Reason.STOPPED_BY_USER))

        def watch(state: RunState, store_error: str | None) -> None:
            try:
                on_state(state, store_error)
            except OSError:
                if not signalled:  # a terminal that was closed can't be written to
                    raise

        context = RunContext(interruption=interruption, on_state=watch, check_scene=check_scene)
        return run_to_verdict(run, workdir_for(run), context)


def train_detached(run: Run) -> None:
    _require_short_paths(run)  # while there is still a terminal to say so
    cache_folder().mkdir(parents=True, exist_ok=True)
    with (cache_folder() / DETACHED_LOG).open("ab") as errors:
        start_detached([sys.executable, "-P", "-m", __name__, run.backend.url, run.id], errors)


def workdir_for(run: Run) -> Path:
    digest = hashlib.sha256(
        f"{run.backend.url}/{run.folder}/{run.state().created_at}".encode()
    ).hexdigest()
    return cache_folder() / "work" / digest[:10]


def _require_short_paths(run: Run) -> None:
    with suppress(Damaged):  # the runner gives that its verdict
        inputs = run.inputs()
        behaviors = inputs.spec.get("trainer", {}).get("behaviors", ())
        require_short_path(longest_working_path(workdir_for(run), run.id, behaviors, inputs.files))


@contextmanager
def stop_signals() -> Iterator[list[int]]:
    """Yields a list of the signals received so far. Only the main thread receives any."""
    signalled: list[int] = []
    if threading.current_thread() is not threading.main_thread():
        yield signalled
        return

    def on_signal(number: int, _frame: object) -> None:
        if number == signal.SIGINT and signal.SIGINT in signalled:
            raise KeyboardInterrupt
        signalled.append(number)

    numbers = [getattr(signal, name) for name in STOP_SIGNALS if hasattr(signal, name)]
    # Under nohup, SIGHUP is ignored on purpose.
    handled = [n for n in numbers if n.name != "SIGHUP" or signal.getsignal(n) != signal.SIG_IGN]
    before = {number: signal.signal(number, on_signal) for number in handled}
    try:
        with delaying_console_close(lambda: signalled.append(signal.SIGTERM)):
            yield signalled
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def longest_working_path(
    workdir: PurePath, run_id: str, behaviors: Iterable[str], input_files: Iterable[str]
) -> str:
    """The longest path that the trainer or an environment opens, even after 1,000 resumes."""
    results = f"results/{folder_name(run_id)}"
    names = [*input_files, f"{results}/run_logs/draft-training_status.json"]
    for behavior in behaviors:
        names += [
            f"{results}/{behavior}/draft-{behavior}-{10**9}.onnx",
            f"{results}/{behavior}/events.out.tfevents.{10**9}.{socket.gethostname()}.100000.10",
        ]
    return max((f"{workdir}/1000/{name}" for name in names), key=len)


def require_short_path(path: str) -> None:
    """With the usual cache and a user name of 20 characters, there is room for a run id of 64 and
    a behavior name of 41, or for a path of 173 within the build.
    """
    if len(path) > WINDOWS_MAX_PATH and not _takes_long_paths():
        raise UserError(
            f"This run needs a path of {len(path)} characters. Windows allows {WINDOWS_MAX_PATH}.",
            where=os.path.normpath(path),
            fix="Set LONGREIN_CACHE to a short folder, such as C:\\longrein, or turn on "
            "LongPathsEnabled in Windows. A shorter --run helps too.",
        )


def _takes_long_paths() -> bool:
    if sys.platform == "win32":
        ask = getattr(ctypes.WinDLL("ntdll"), "RtlAreLongPathsEnabled", None)
        return bool(ask and ask() & 0xFF)
    return True


if __name__ == "__main__":
    train_locally(Run(open_store(sys.argv[1]), sys.argv[2]))
