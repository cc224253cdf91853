"""`status`, `status --watch` and `runs`."""

import io
import re

import pytest
from rich.cells import cell_len
from rich.console import Console

from longrein.report.analysis.speed import find_bottleneck
from longrein.report.curves.timeline import reward_curve
from longrein.report.documents import status_document
from longrein.report.formatting import sparkline
from longrein.report.terminal.dashboard import Dashboard
from longrein.report.terminal.status import format_status
from longrein.report.terminal.tables import run_table
from longrein.store.records import Alert, Forecast, MachineUse, Origin, Progress, Termination
from tests.report.scenes import START, attempt, events, rising, run_state, timeline
from tests.support.cli import longrein

COLLAPSE = Alert(kind="collapse", behavior="B", step=400, message="The reward of B fell.")
USE = MachineUse(
    memory_mib=900,
    memory_limit_mib=8000,
    cores=8,
    trainer_cores=0.5,
    player_cores=1.5,
    waiting_share=0.7,
    updating_share=0.2,
)
UPDATING = {"waiting_share": 0.1, "updating_share": 0.8}


def drawn(shown, width=100, encoding="utf-8"):
    out = io.TextIOWrapper(io.BytesIO(), encoding=encoding)
    Console(file=out, width=width, force_terminal=True, color_system=None).print(shown)
    out.seek(0)
    return out.read()


@pytest.fixture
def busy():
    crashed = attempt(
        1, ended_at=START + 60, cause=Termination(reason="x", message="A player crashed.")
    )
    return run_state(
        bundle="b",
        attempts=2,
        history=(crashed, attempt(2)),
        behaviors={
            "B": Progress(step=500, max_steps=1000, reward=0.5, elo=1234, steps_per_second=10)
        },
        lessons={"walls": 2},
        use=USE.replace(gpu_percent=12, gpu_memory_mib=700),
        timeline=timeline(range(100, 501, 100), attempt=2),
        alerts=(COLLAPSE,),
        usd=0.05,
        budget_usd=3,
        peak_memory_mib=950,
        forecast=Forecast(memory_mib=1000, asked_mib=1, envs=2, gpu=True, build="", job=""),
        device="cuda",
        stage=1,
        origin=Origin(run="parent", steps={"B": 7000}),
    )


@pytest.mark.parametrize(
    ("use", "fields", "by", "advice"),
    [
        ({}, {}, "players", "Raise envs from 2 to 4"),
        ({"cores": 4}, {}, "players", "Raise envs from 2 to 3"),
        ({"cores": 2}, {}, "players", "more cores"),
        ({}, {"history": (attempt(1, in_editor=True),)}, "players", "make a build"),
        ({}, {"player_memory_mib": 3000, "peak_memory_mib": 6500}, "players", "more memory"),
        ({"waiting_share": 0.1}, {}, "trainer", "more agents in your scene"),
        ({"waiting_share": 0.35}, {}, "trainer", "also waits 35% of its time. Raise envs"),
        (UPDATING, {"device": "cpu"}, "trainer", "Use a GPU"),
        (UPDATING | {"gpu_percent": 70}, {"device": "cuda"}, "gpu", "faster GPU"),
        (UPDATING | {"gpu_percent": 15}, {"device": "cuda"}, "trainer", "Raise batch_size"),
    ],
)
def test_what_limits_the_speed(use, fields, by, advice):
    limit = find_bottleneck(run_state(use=USE.replace(**use), **fields))
    assert limit.by == by and advice in limit.fix


@pytest.mark.parametrize(
    ("waiting", "updating", "says"), [(0.38, 0.57, "waits 38%"), (0.1, 0.4, "updates take 40%")]
)
def test_on_the_pipeline_the_side_that_waits_is_not_the_limit(waiting, updating, says):
    use = USE.replace(waiting_share=waiting, updating_share=updating)
    assert says in find_bottleneck(run_state(use=use, backend="pipeline")).message


def test_before_the_first_step_no_limit_is_named():
    starting = {"B": Progress(step=0, max_steps=1000, updates=0)}
    assert find_bottleneck(run_state(use=USE, behaviors=starting)) is None


def test_with_nothing_measured_no_limit_is_named():
    assert (
        find_bottleneck(run_state()) is find_bottleneck(run_state(use=MachineUse(cores=2))) is None
    )


@pytest.mark.parametrize("show", [format_status, lambda *seen: drawn(Dashboard(*seen), 140)])
def test_both_views_show_every_figure(busy, show):
    shown = show(busy, START)
    for words in (
        *("step 500 of 1,000 (50%)", "0.500", "ELO 1,234", "walls", "10 steps/s", "50 s left"),
        *("$0.05 of $3.00, about $0.10 by the end", "900 MiB of 8,000 MiB", "predicted 1,000"),
        *("2.0 of 8 cores", "12% busy", 'run "parent" at step 7,000', "not yet"),
        *(
            "your build) limit the speed",
            "Raise envs",
            "The reward of B fell.",
            "A player crashed.",
        ),
    ):
        assert words in shown
    assert "the budget will stop it first" in show(busy.replace(budget_usd=0.08), START)


def test_a_run_stored_before_the_machine_was_watched_has_no_empty_rows():
    for shown in (format_status(run_state(), START), drawn(Dashboard(run_state(), START))):
        assert "step 500 of 1,000" in shown
        assert not any(word in shown for word in ("None", "Memory", "CPU", "Spent", "limit"))


def test_the_json_has_the_fields_of_the_runs_state(busy):
    document = status_document(busy, START)
    assert (document["seconds_left"], document["usd_at_finish"]) == (50, 0.1)
    assert (document["budget_usd"], document["device"], document["stage"]) == (3, "cuda", 1)
    assert (document["use"]["cores"], document["speed_limit"]["by"]) == (8, "players")
    assert (document["origin"]["run"], document["sweep"]) == ("parent", None)
    assert document["alerts"][0]["kind"] == "collapse" and len(document["timeline"]) == 5
    assert document["history"][0]["from_steps"] == {}


@pytest.mark.parametrize(("width", "encoding"), [(40, "utf-8"), (80, "cp1252")])
def test_it_fits_a_narrow_or_an_old_console(busy, width, encoding):
    shown = drawn(Dashboard(busy, START), width, encoding)
    assert max(map(cell_len, shown.splitlines())) <= width
    assert re.search("▁...█" if encoding == "utf-8" else "_...#", shown)


def test_sparklines():
    assert sparkline(range(80), 8) == "▁▂▃▄▅▆▇█"
    assert (sparkline([3, 3, 3], 8), sparkline([3], 8)) == ("▄▄▄", "")
    resumed = run_state(timeline=timeline([100, 200, 300, 150]))
    assert list(reward_curve(resumed, "B").values) == [0.1, 0.15]


def test_names_stay_text():
    name = "[red]\x1b[2J\n:smile:"
    hostile = run_state(
        run="[bold]狩人",
        behaviors={name: Progress(max_steps=1)},
        lessons={name: 1},
        alerts=(COLLAPSE.replace(message=name),),
    )
    table = run_table([hostile, hostile.replace(run="b", sweep=name)], START)
    for shown in (format_status(hostile, START), drawn(Dashboard(hostile, START)), drawn(table)):
        assert "[bold]狩人" in shown and "[red]?[2J?:smile:" in shown and "\x1b" not in shown
    assert (
        len({cell_len(line.partition("running")[0]) for line in table.plain.split("\n")[1:]}) == 1
    )


def test_the_trials_of_a_sweep_share_a_row(training):
    ended = Termination(reason="max_steps", message="")
    training("plain").change(alerts=(COLLAPSE,)).finish(cause=ended)
    for n, ending in enumerate(("finished", "failed", "finished")):
        training(f"trial-{n}").save(reward=n).finish(state=ending, sweep="rates", usd=1)
    _, plain, sweep = longrein("runs", "--store", "store").out.splitlines()
    assert re.search("finished +reached max_steps .* ago +reward collapsed$", plain)
    assert all(w in sweep for w in ("rates (sweep)", "3 trials, 1 failed", "best 2.000", "3.00"))
    assert longrein("runs", "--store", "store", "--sweep", "rates").out.count("trial-") == 3
    assert len(longrein("runs", "--store", "store", "--json").json) == 4
    assert longrein("runs", "--store", "store", "--sweep", "nope").code == 2


@pytest.mark.parametrize("terminal", [False, True])
def test_watch_follows_a_run_to_its_end(training, monkeypatch, terminal):
    run = training().save(events(rising()), step=500)
    moves = [lambda: run.change(alerts=(COLLAPSE,)), lambda: None, lambda: run.save().finish()]
    monkeypatch.setattr("time.sleep", lambda _: moves and moves.pop(0)())
    monkeypatch.setenv("TTY_COMPATIBLE", str(int(terminal)))
    monkeypatch.setenv("TERM", "xterm")
    done = longrein("status", "--store", "store", "--watch")
    assert done.code == 0 and "finished" in done.out and "step 1,000 of" in done.out
    assert ("\x1b[" in done.out) == terminal
    assert terminal or ("step 500" in done.err and done.err.count("The reward of B fell.") == 1)
