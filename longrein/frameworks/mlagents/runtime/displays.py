"""Decides which display to try a player with, and what the answer of a probe means."""

import os
import re
import shutil
import sys

from longrein.config.spec import EditorPlayer, PracticePlayer, Render, RunSpec
from longrein.core.reasons import TerminationReason as Reason
from longrein.runner.events import Probed
from longrein.runner.harness.launcher import Display, ProbeResult
from longrein.store.records import DisplayNeed, Termination, termination

SOFTWARE_RENDERER = re.compile(
    r"llvmpipe|lavapipe|softpipe|swrast|swiftshader|basic render", re.IGNORECASE
)
# A player that needs a display and has none may end with any of these reasons.
_MAY_BE_THE_DISPLAY = ("player_crashed", "player_quit", "player_never_connected", "no_display")
_SEGFAULT = "SIGSEGV"
_HAS_A_CAMERA, BLANK_FRAMES = "It has a camera.", "Its camera's frames were blank."
_DISPLAY_NAMES = {
    "none": "with no graphics",
    "desktop": "on this machine's screen",
    "software": "in software (Xvfb and Mesa), which is slow",
    "gpu": "on the GPU",
}
NEED_NOTES: dict[DisplayNeed, str] = {
    "camera": "A camera appeared after the start, so the build was started again with a display.",
    "crash": "The build crashed under -nographics, so it was started again with a display.",
}


def needs_probe(spec: RunSpec) -> bool:
    """For a practice scene with no camera, the job's files tell all that a probe would."""
    if isinstance(spec.player, EditorPlayer):
        return False  # that would take a Play of its own
    has_image = any(len(shape) == 3 for each in spec.shapes.values() for shape in each.observations)
    return not isinstance(spec.player, PracticePlayer) or spec.render != "none" or has_image


def has_screen() -> bool:
    return sys.platform != "linux" or bool(os.environ.get("DISPLAY"))


def shows_window(spec: RunSpec) -> bool:
    """mlagents-learn shows one even for a build with no camera, unless it is told not to."""
    no_graphics = spec.trainer.get("engine_settings", {}).get("no_graphics")
    return spec.like_mlagents_learn and spec.render == "auto" and not no_graphics and has_screen()


def available_displays() -> tuple[Display, ...]:
    """The displays that this machine has, best first."""
    if has_screen() or not shutil.which("Xvfb"):
        return ("desktop",)
    return ("gpu", "software") if shutil.which("nvidia-smi") else ("software",)


def displays_to_try(
    render: Render, available: tuple[Display, ...], need: DisplayNeed | None = None
) -> tuple[Display, ...]:
    """With `render: none`, those after the first are only for a player that crashes."""
    if render in ("auto", "none"):
        return available if need == "crash" or (need and render == "auto") else ("none", *available)
    return (render,) if render in available or sys.platform == "linux" else available


def is_segfault(fault: Termination) -> bool:
    """Some players of Unity 6 crash like this under -nographics, and run well with any display."""
    return fault.reason == Reason.PLAYER_CRASHED and _SEGFAULT in fault.message


def reason_to_reject(
    display: Display, answer: Probed | Termination, *, last: bool, render: Render = "auto"
) -> str | None:
    """Why the next display should be tried. None if this one is kept, whether or not it works."""
    if last:
        return None
    if display == render == "none":
        return answer.message if isinstance(answer, Termination) and is_segfault(answer) else None
    if isinstance(answer, Termination):
        return answer.message if answer.reason in _MAY_BE_THE_DISPLAY else None
    if display == "none":
        return _HAS_A_CAMERA if answer.cameras else None
    if answer.blank_cameras:
        return BLANK_FRAMES
    if display == "gpu" and SOFTWARE_RENDERER.search(answer.renderer or ""):
        return f"It was given {answer.renderer}."
    return None


def blank_frame_policy(spec: RunSpec, display: Display) -> str:
    """What the harness does about a camera that the probe did not see."""
    if display == "none" and spec.render == "auto":
        return "stop_at_once"
    is_fine = spec.blank_camera_is_fine or isinstance(spec.player, EditorPlayer)
    return "allow" if is_fine else "stop"


def blank_camera(behaviors: str, display: Display) -> Termination:
    return termination(
        Reason.BLANK_CAMERA, f"{behaviors}, drawing {_DISPLAY_NAMES[display].partition(',')[0]}"
    )


def probe_result(
    display: Display,
    answer: Probed | Termination,
    rejected: dict[Display, str],
    *,
    blank_is_fine: bool,
) -> ProbeResult:
    if isinstance(answer, Termination):
        return ProbeResult(display, fault=answer)
    if answer.blank_cameras and not blank_is_fine:
        return ProbeResult(display, answer, blank_camera(", ".join(answer.blank_cameras), display))
    notes = []
    need: DisplayNeed | None = None
    if rejected.get("none") == _HAS_A_CAMERA:
        need = "camera"
    elif _SEGFAULT in rejected.get("none", ""):  # any other fault may well have been chance
        need = "crash"
        notes.append(NEED_NOTES[need])
    if "gpu" in rejected:
        notes.append(f"The build could not draw on the GPU. {rejected['gpu']}")
    if display in ("desktop", "gpu") and SOFTWARE_RENDERER.search(answer.renderer or ""):
        notes.append(f"The build was given {answer.renderer}, which draws slowly, on the CPU.")
    elif display in ("software", "gpu"):
        notes.append(f"The build draws {_DISPLAY_NAMES[display]}.")
    return ProbeResult(display, answer, notes=tuple(notes), need=need)
