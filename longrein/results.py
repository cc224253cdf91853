"""The types of what `longrein.api` returns. Each is a plain dict at run time.

They are also the commands' JSON, so a field is only ever added.
"""

from typing import Any, Literal, NotRequired, TypedDict

State = Literal["queued", "running", "finished", "stopped", "failed"]


class InitResult(TypedDict):
    wrote: list[str]
    kept: list[str]


class Finding(TypedDict):
    rule: str
    level: Literal["error", "warning", "note"]
    where: str
    message: str
    fix: str


class CheckResult(TypedDict):
    ok: bool
    findings: list[Finding]
    job: dict[str, Any] | None  # with its defaults
    behaviors: dict[str, dict[str, Any]]  # the settings, as the trainer will get them
    stops: dict[str, dict[str, Any]]  # max_steps and reason
    # longrein.check.summary lists its fields. None means unknown, and images are channels first.
    build: dict[str, Any] | None
    # path, behavior, steps (as counted), header_steps, observation_shapes (as recorded),
    # channels_last, continuous_actions and discrete_branches
    demos: list[dict[str, Any]]


class MemoryItem(TypedDict):
    part: str
    behavior: str | None
    mib: float
    detail: str


class Choice(TypedDict):
    instance: str  # "local" for this computer
    instances: list[str]  # the like types among which AWS picks
    hosts: int
    vcpus: int
    gpu: bool
    envs: int
    steps_per_second: float
    seconds: int  # with the host's set-up
    most_seconds: int
    usd: float  # with its set-up and its idle minutes
    most_usd: float  # on the most expensive of the types
    limit: str
    chosen: bool


class PlanResult(TypedDict):
    memory_mib: int
    memory_with_headroom_mib: int
    memory_items: list[MemoryItem]
    lean: bool
    envs: int
    vcpus: int
    gpu: bool
    gpu_memory_mib: int
    disk_gib: int
    instances: list[str]
    usd_per_hour: float
    seconds: list[int]  # the least and the most
    time_basis: str
    assumptions: list[str]
    remarks: list[str]
    within_seconds: float | None
    choices: list[Choice]
    # Only in a plan for AWS.
    gpu_reason: NotRequired[str]
    region: NotRequired[str]
    most_usd_per_hour: NotRequired[float]
    price_source: NotRequired[str]
    usd: NotRequired[list[float]]
    budget_covers: NotRequired[str]
    savings: NotRequired[list[dict[str, Any]]]


class Progress(TypedDict):
    step: int
    max_steps: int
    updates: int
    reward: float | None  # the mean of the latest `episodes`, with the group's
    elo: float | None
    steps_per_second: float | None
    episodes: int | None
    reward_error: float | None  # its standard error
    new_episodes: int | None  # how many of `episodes` this attempt played


class RunSummary(TypedDict):
    """`history`, `use`, `timeline`, `alerts` and `origin` hold the fields of Attempt, MachineUse,
    TimelinePoint, Alert and Origin in longrein.store.records.
    """

    run: str
    name: str
    state: State
    reason: str | None
    message: str | None
    fix: str | None
    evidence: list[str]
    holder: str | None  # the machine that is training it
    created_at: float  # Unix time
    attempts: int
    history: list[dict[str, Any]]  # the last 20 attempts
    behaviors: dict[str, Progress]  # live while it runs, then as saved
    lessons: dict[str, int]  # by parameter, from 0
    snapshot_age_seconds: int | None
    left_out: list[str]
    best: dict[str, Progress]
    notes: list[str]
    peak_memory_mib: int  # the process tree's PSS
    predicted_memory_mib: int | None
    trainer_cpu_seconds: float  # without the environments
    usd: float  # over all attempts
    usd_at_finish: float | None  # this and the next are at the present speed
    seconds_left: int | None
    envs: int | None  # of the latest attempt
    host_advice: dict[str, Any] | None
    speed_limit: dict[str, str] | None  # by (players, trainer or gpu), message and fix
    budget_usd: float | None
    device: str | None
    backend: str | None  # of ML-Agents: stock, exact or pipeline
    optimizations: list[str]
    use: dict[str, Any] | None
    timeline: list[dict[str, Any]]
    alerts: list[dict[str, Any]]
    diagnoses: list[Finding]  # `where` is the behavior
    stage: int  # how many have begun
    origin: dict[str, Any] | None
    sweep: str | None


class RunStatus(RunSummary):
    waiting: str | None  # why it is still queued, or that it waits for the Unity Editor
    settings: dict[str, Any] | None  # None if its stored inputs are damaged


class SeedsResult(TypedDict):
    name: str  # each run's id is NAME-sSEED
    runs: list[RunSummary]
    answers: list[str]


class LearnResult(RunSummary):
    results: str  # the run's results folder


class PlayedBehavior(TypedDict):
    step: int
    rewards: list[float]


class PlayResult(TypedDict):
    run: str
    behaviors: dict[str, PlayedBehavior]


class LogsResult(TypedDict):
    log: str


class Curves(TypedDict):
    """Columns of equal length, with a row for each point."""

    run: list[str]
    behavior: list[str]
    tag: list[str]
    step: list[int]
    seconds: list[float]  # of training, up to that step
    usd: list[float]
    value: list[float]


class ReportResult(TypedDict):
    runs: list[str]
    answers: list[str]
    page: str | None
    csv: str | None


class PulledModel(TypedDict):
    path: str
    step: int
    card: str | None


class PullResult(TypedDict):
    run: str
    folder: str
    models: dict[str, PulledModel]


class PublishedRun(TypedDict):
    run: str
    url: str
    files: list[str]  # those that were new or had changed
    points: int  # sent to MLflow


class PublishResult(TypedDict):
    to: str
    runs: list[PublishedRun]


class Score(TypedDict):
    step: int
    episodes: int
    reward: float
    low: float  # the 95% confidence interval of the mean
    high: float
    deviation: float
    episode_steps: float


class Match(TypedDict):
    wins: int
    draws: int
    losses: int
    games: int
    score: float  # the share of the points, where a draw is half a point
    low: float  # its 95% confidence interval
    high: float


class EvaluationResult(TypedDict, total=False):
    """One run has `run` and `behaviors`, and one match `run`, `against` and `match`."""

    run: str
    behaviors: dict[str, Score]
    against: str
    match: Match
    runs: list["EvaluationResult"]  # several runs' scores
    matches: list["EvaluationResult"]
    standings: list[dict[str, Any]]
    answers: list[str]


class Trial(TypedDict):
    run: str
    seed: int
    state: State
    reason: str | None
    step: int
    reward: float | None
    copies: list[dict[str, Any]]  # by PBT: after_round, step, of and settings


class Rank(TypedDict):
    settings: dict[str, Any]
    reward: float | None
    trials: list[Trial]


class BestTrial(TypedDict):
    run: str
    models: dict[str, str]
    trainer: str


class SweepResult(TypedDict):
    sweep: str
    method: str
    state: State
    reason: str | None
    message: str | None
    usd: float
    budget_usd: float
    ranking: list[Rank]
    best: BestTrial | None  # None unless its files were fetched


class Damage(TypedDict):
    run: str
    key: str
    problem: str


class VerifyResult(TypedDict):
    runs: list[str]
    damaged: list[Damage]


class PruneResult(TypedDict):
    deleted_run: str | None
    freed_bytes: int


class DoctorCheck(TypedDict):
    name: str
    level: str
    message: str
    fix: str


class DoctorResult(TypedDict):
    checks: list[DoctorCheck]


class UpResult(TypedDict):
    stack: str
    store: str
    instances: list[str]
    usd_per_hour: float


class DownResult(TypedDict):
    stopped: list[str]  # runs, and sweeps as sweep:ID
    store: str | None
    usd_per_month: float


class RunCost(TypedDict):
    run: str
    usd: float
    budget_usd: float


class SweepCost(TypedDict):
    sweep: str
    usd: float
    budget_usd: float


class BilledResource(TypedDict):
    kind: str  # host, disk or bucket
    id: str
    stack: str
    detail: str
    usd_per_month: float | None  # None for a host


class CostResult(TypedDict):
    runs: list[RunCost]
    sweeps: list[SweepCost]
    standby_usd: float  # of hosts, before any run came
    usd: float
    usd_per_hour: float  # of the hosts that run now
    total_budget_usd: float
    billing: list[BilledResource]
