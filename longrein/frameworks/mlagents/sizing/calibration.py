"""The model's constants. `python -m benchmarks.sizing.calibrate` writes calibration.json."""

import functools
import json
from dataclasses import dataclass
from pathlib import Path

FILE = Path(__file__).with_name("calibration.json")
PIPELINE_FILE = FILE.with_name("pipeline_time.json")  # from benchmarks.sizing.pipeline


@dataclass(frozen=True)
class MemoryCosts:
    trainer_mib: float
    worker_mib: float  # the trainer's process for each environment
    row_bytes: float  # a buffered step, besides its observations
    stored_factor: float  # the bytes held for each byte of buffered observations
    transit_factor: float  # copies of an agent's observations between environment and trainer
    update_factor: float  # the bytes held for each byte of a minibatch's tensors
    heap_factor: float  # and more for a small one, whose freed tensors the allocator keeps
    weights_factor: float
    demo_step_bytes: float  # besides its observations
    parsed_float_bytes: float  # while a demo is read


@dataclass(frozen=True)
class TimeCosts:
    """Seconds of one core."""

    start: float
    tick: float  # one behavior's part of one step of an environment
    step: float  # one agent's decision
    float_value: float  # one number of a vector observation
    pixel_value: float
    minibatch: float
    gigaflop: float
    # Only on the pipeline, whose workers act.
    acting_gigaflop: float = 0
    dense_minibatch: float = 0  # PPO's, where it needs no autograd
    learned_step: float = 0  # the learner's part of a step, besides its updates


@dataclass(frozen=True)
class Costs:
    memory: MemoryCosts
    time: TimeCosts


@functools.cache
def load_costs(*, lean: bool) -> Costs:
    fitted = json.loads(FILE.read_text(encoding="utf-8"))["lean" if lean else "stock"]
    return Costs(MemoryCosts(**fitted["memory"]), TimeCosts(**fitted["time"]))


@functools.cache
def load_time_costs(*, lean: bool, pipelined: bool) -> TimeCosts:
    if pipelined:
        return TimeCosts(**json.loads(PIPELINE_FILE.read_text(encoding="utf-8")))
    return load_costs(lean=lean).time
