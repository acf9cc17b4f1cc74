"""What the runs of both networks share: the model they start from, and the record they leave."""

from datetime import UTC, datetime
from pathlib import Path

from torch import Tensor, nn

from mimolink.errors import InvalidInputError
from mimolink.registry import SHIPPED
from mimolink.runtime.folder import MANIFEST_FILE, ModelFolder
from mimolink.runtime.manifests.base import DECODER, ENCODER, BaseManifest, Training
from trainer.engine.checkpoint import CHECKPOINT_FILE, RUN_FOLDER
from trainer.engine.curve import write_curve
from trainer.engine.export import stored_weights
from trainer.engine.hardware import Hardware
from trainer.engine.loop import Run, Task
from trainer.engine.recipe import Recipe
from trainer.engine.schedule import Schedule


def open_parent(recipe: Recipe, kind: type[BaseManifest]) -> ModelFolder | None:
    """The model that --start-from names. Also refuses an --out whose model would be lost."""
    out = recipe.out
    if (out / MANIFEST_FILE).exists() and not (out / RUN_FOLDER / CHECKPOINT_FILE).exists():
        raise InvalidInputError(f"{out} already holds a model. Give another --out.")
    if recipe.start_from is None:
        return None
    shipped = {path.name: path for path in SHIPPED.glob("*/")}
    path = shipped.get(recipe.start_from, Path(recipe.start_from))
    if not path.is_dir():
        raise InvalidInputError(
            f"--start-from {recipe.start_from} is neither a shipped model nor a model folder."
        )
    parent = ModelFolder.open(path)
    if not isinstance(parent.manifest, kind):
        own, wanted = parent.manifest.kind, kind.model_fields["kind"].default
        raise InvalidInputError(
            f"--start-from {recipe.start_from} is no {wanted} model: its kind is {own}. "
            f"Give a {wanted} model from this trainer, or leave it out."
        )
    return parent


def load_weights(
    network: nn.Module,
    parent: ModelFolder,
    kept: tuple[str, ...] = (),
    others: dict[str, Tensor] | None = None,
) -> None:
    """Copy the parent's weights, but for those named in `kept`. others: any not in its graphs."""
    files, state = parent.read(), network.state_dict()
    weights = {
        f"{side}.{name}": weight
        for side, file in (("encoder", ENCODER), ("decoder", DECODER))
        for name, weight in stored_weights(files[file]).items()
    } | (others or {})
    for name, own in state.items():
        if any(part in name for part in kept):
            continue
        if name not in weights or weights[name].shape != own.shape:
            raise InvalidInputError(
                f"{parent.manifest.name} has other layers than these settings, at {name}. "
                "Leave them out, or leave out --start-from."
            )
        own.copy_(weights[name])


def train(
    task: Task,
    recipe: Recipe,
    hardware: Hardware,
    data_name: str,
    data_fingerprint: str,
    parent: ModelFolder | None,
    workers: int = 0,
) -> Training:
    folder, schedule = recipe.out / RUN_FOLDER, recipe.part(Schedule)
    folder.mkdir(parents=True, exist_ok=True)
    identity = recipe.identity() | {"data": data_fingerprint}
    defaults = {name: field.default for name, field in type(recipe).model_fields.items()}
    run = Run(task, schedule, hardware, identity, folder, workers)
    history = run.train(defaults, recipe.compile)
    if hardware.leads:
        write_curve(history.curve, folder)
    return Training(
        data=recipe.data_name or data_name,
        samples=task.samples,
        schedule=schedule.model_dump(mode="json"),
        started_from=f"{parent.manifest.name} ({parent.manifest.id})" if parent else None,
        steps=history.step,
        kept_step=history.best_step,
        seconds=round(history.seconds, 1),
        cpu_seconds=round(history.cpu_seconds, 1),
        device=hardware.device.type,
        finished=datetime.now(UTC),
    )
