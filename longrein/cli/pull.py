from longrein.cli.command import Output, command
from longrein.client.location import Location
from longrein.errors import UserError


@command(
    to="The folder in which each run gets its own folder (default: results).",
    best="Take each behavior from its best snapshot, not the latest.",
    all="Fetch every run.",
    model="Fetch only the models, into this folder, such as a Unity project's Assets.",
)
def pull(
    location: Location,
    out: Output,
    run: str | None = None,
    to: str = "results",
    best: bool = False,
    all: bool = False,
    model: str | None = None,
) -> None:
    """Fetch models, checkpoints and curves, laid out as mlagents-learn does.

    Beside each model is a card that says where it came from.

    Example: longrein pull --best --model ../MyGame/Assets/Models
    """
    from longrein.client import runs

    if all and (other := "--run" if run is not None else model and "--model"):
        raise UserError(f"--all and {other} contradict each other.", fix="Give one of them.")
    folder, documents = runs.pull_folder(to, model), []
    results = runs.pull(location, run, folder, best=best, every_run=all, models_only=bool(model))
    for run_id, pulled in results:
        documents.append(pulled.document(run_id))
        models = (f"  {path}  (step {pulled.steps[b]:,})" for b, path in pulled.models.items())
        out.text(
            f'The models of run "{run_id}":' if model else f'Run "{run_id}" is in {pulled.folder}',
            *models,
            *(f"  {card}" for card in pulled.cards.values()),
        )
    out.document(documents if all else documents[0])
    if not documents:
        out.text("No run has saved anything yet.")
