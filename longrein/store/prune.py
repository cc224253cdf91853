"""Deletes what no run needs, or a whole run. Both work on a full disk."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field

from longrein.store.backend import Backend, ObjectInfo, StoreFull, StoreUnavailable
from longrein.store.blobs import BlobStore, Damaged, epoch_of
from longrein.store.lease import (
    PRUNE_HOLDER,
    holder_is_dead,
    live_lease,
    this_process,
)
from longrein.store.parallel import in_parallel
from longrein.store.records import RunState, chunk_names
from longrein.store.retention import without_snapshots
from longrein.store.run import INPUT_CHUNKS, NoSuchRun, Run
from longrein.store.writer import RunWriter, kept_digest

# An input this young may belong to a `train` that is still uploading.
INPUT_GRACE_SECONDS = 3600


@dataclass(frozen=True)
class _Listing:
    """All of a run's keys, from one request."""

    run: Run
    entries: list[ObjectInfo] = field(repr=False)

    @classmethod
    def of(cls, run: Run) -> "_Listing":
        return cls(run, run.backend.entries(run.folder))

    def under(self, blobs: BlobStore) -> dict[str, ObjectInfo]:
        below = (entry for entry in self.entries if entry.key.startswith(blobs.folder))
        return {entry.key.removeprefix(blobs.folder): entry for entry in below}


def prune_store(backend: Backend) -> int:
    """Returns the bytes freed. It takes no lease, and leaves a live run to its own writer."""
    old_inputs = _old_inputs(backend)
    listings = in_parallel(_Listing.of, Run.all(backend))
    # A run that claims one in this instant fails with inputs_damaged, and `train` sends it again.
    freed_bytes = _delete(backend, _unused(old_inputs, listings))  # while the listings are fresh
    return freed_bytes + sum(in_parallel(_prune_run, listings))


def delete_run(run: Run) -> int:
    """Returns the bytes freed. Raises RunHeld while the run is being trained."""
    backend = run.backend
    try:
        # Should this be cut short, what is left is a run with no snapshots, not a damaged one.
        RunWriter(run, PRUNE_HOLDER + this_process()).change(
            lambda state: without_snapshots(state, state.kept_snapshots).replace(history=())
        )
    except StoreFull:
        state = run.state()
        if not (state.lease and state.lease.holder == PRUNE_HOLDER + this_process()):
            run.require_free(state)
    except Damaged:
        pass
    listing = _Listing.of(run)
    manifests = set(listing.under(run.input_manifests).values())
    state_entry = {entry for entry in listing.entries if entry.key == run.state_key}
    rest = set(listing.entries) - manifests - state_entry
    freed_bytes = sum(_delete(backend, part) for part in (rest, state_entry, manifests))
    old_inputs = _old_inputs(backend)
    listings = in_parallel(_Listing.of, Run.all(backend) if old_inputs else [])
    return freed_bytes + _delete(backend, _unused(old_inputs, listings))


def _prune_run(listing: _Listing) -> int:
    run = listing.run
    try:
        state = run.state()
    except (NoSuchRun, Damaged):
        return 0
    if state.lease and holder_is_dead(lease := state.lease):
        with suppress(StoreFull):
            state = run.change_state(
                lambda now: now.replace(lease=None) if now.lease == lease else now
            )
    if live_lease(state, run.backend.now()):
        return 0
    # A holder that is only asleep or cut off may yet commit what it wrote under its epoch.
    last_epoch = state.epoch - 1 if state.lease else state.epoch

    def unneeded(blobs: BlobStore, needed: set[str]) -> list[ObjectInfo]:
        epochs = {name: epoch_of(name) for name in listing.under(blobs).keys() - needed}
        ended = {name for name, e in epochs.items() if e is not None and e <= last_epoch}
        return [entry for name, entry in listing.under(blobs).items() if name in ended]

    garbage = unneeded(run.logs, state.kept_logs)
    kept = state.kept_snapshots
    with suppress(Damaged):  # a snapshot's files may be all that is left of it
        chunks = set(listing.under(run.chunks))
        if kept_digest(kept, chunks) != state.kept_digest:
            chunks = _needed_chunks(run, state)
        garbage += unneeded(run.snapshots, kept) + unneeded(run.chunks, chunks)
    return _delete(run.backend, garbage)


def _needed_chunks(run: Run, state: RunState) -> set[str]:
    """Read from the manifests, and noted in the state so that the next `prune` need not."""
    kept = state.kept_snapshots
    chunks = {chunk for name in kept for chunk in chunk_names(run.snapshot(name).files)}
    digest = kept_digest(kept, chunks)
    if kept and state.ended and not state.lease and digest != state.kept_digest:
        with suppress(StoreUnavailable, NoSuchRun):
            run.change_state(lambda now: now.replace(kept_digest=digest) if now == state else now)
    return chunks


def _old_inputs(backend: Backend) -> list[ObjectInfo]:
    """To be listed before the runs are, since `train` writes its manifest before its chunks."""
    entries = backend.entries(INPUT_CHUNKS)
    cutoff = backend.now() - INPUT_GRACE_SECONDS
    return [entry for entry in entries if entry.modified_at < cutoff]


def _unused(inputs: list[ObjectInfo], listings: list[_Listing]) -> list[ObjectInfo]:
    """It reads each distinct manifest at most once, and only until all inputs are accounted for."""
    unused = {entry.key.removeprefix(INPUT_CHUNKS): entry for entry in inputs}
    manifests = {
        name: each.run for each in listings for name in each.under(each.run.input_manifests)
    }

    def mark_used(name: str) -> None:
        if unused:
            for chunk in chunk_names(manifests[name].inputs(name).files):
                unused.pop(chunk, None)

    try:
        in_parallel(mark_used, manifests)
    except Damaged:
        return []  # we can't tell which inputs it needs
    return list(unused.values())


def _delete(backend: Backend, entries: Iterable[ObjectInfo]) -> int:
    sizes = {entry.key: entry.size_bytes for entry in entries}
    backend.delete(sorted(sizes))
    return sum(sizes.values())
