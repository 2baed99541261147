"""Wakeful in one process, with its queue in memory. Several such processes may share a data folder."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from datetime import timedelta
from functools import cache, cached_property, partial
from pathlib import Path

from wakeful.backends.local.disk import DiskFull, is_full
from wakeful.backends.local.files import FileBlobs, SecretFile
from wakeful.backends.local.queue import LocalQueue
from wakeful.backends.local.sqlite import SqliteTable, is_unused
from wakeful.backends.table import Key, Unavailable
from wakeful.catalog.catalog import Catalog
from wakeful.catalog.reading import schemas
from wakeful.catalog.reading.layout import LOCAL, fingerprint
from wakeful.clock import Clock
from wakeful.errors import Refused
from wakeful.kernel.engine.kernel import Kernel
from wakeful.kernel.runs import seats
from wakeful.kernel.sandboxes import aws
from wakeful.kernel.sandboxes.pool import MOST_IDLE, Sandboxes
from wakeful.runtime import orphans, release, rewind
from wakeful.runtime.health import LastPass, PassRecorder
from wakeful.runtime.reconcile import Reconciled, reconcile
from wakeful.runtime.sweep import sweep
from wakeful.runtime.wake import postponing, record_of, wake
from wakeful.runtime.wiring import wire
from wakeful.substrate.store import Change, Signals, Store
from wakeful.substrate.store.payloads import digest
from wakeful.substrate.store.records import Record
from wakeful.triggers.schedules.records import Schedule

OUTAGE = timedelta(seconds=20)  # with no pass for this long, the machine was asleep


class FilesSeen(Record):
    """Lets a command tell, without reading the project's files, that the table still agrees with them."""

    KEY = Key("catalog", "files")

    files: str = ""  # a hash of their fingerprint
    digest: str = ""  # of the catalog that they came to
    schemas: tuple[str, ...] = ()  # the hashes of the sound ones in them


class Local:
    def __init__(
        self, kernel: Kernel, queue: LocalQueue, last_pass: LastPass, adopt_orphans: Callable[[], None] = lambda: None
    ) -> None:
        self.kernel = kernel
        self.queue = queue
        self.passes = PassRecorder(kernel.store)
        self.last_pass = last_pass  # this process's, not the table's, since a restart is an outage however short
        self.adopt_orphans = adopt_orphans
        self._fingerprint: object = None
        self._claimed: dict[Key, Callable[[], None]] = {}

    @cached_property
    def own_worker(self) -> Kernel:
        """For a caller that will `drain` at once. A run that it starts by hand is claimed as it is admitted."""
        return replace(self.kernel, take_on=self._claimed.__setitem__)

    def refresh(self) -> bool:
        """Pick up the project's files, if they have changed, and reconcile."""
        current = fingerprint(self.kernel.catalog.root)
        edited = current != self._fingerprint
        if edited:
            self.kernel.files.reload()
            self._fingerprint = current
            release.notice_edit(self.kernel.store, self.kernel.catalog)  # apps are no part of the catalog's digest
        reconcile(self.kernel, force=True)
        return edited

    def refresh_if_edited(self) -> None:
        """For a command, which then reads only the files that it needs."""
        store = self.kernel.store
        installed = Path(__file__).stat().st_mtime_ns  # another release may make something else of the same files
        files = digest(str(installed), *sorted(map(repr, fingerprint(self.kernel.catalog.root))))
        seen = store.readable_or(FilesSeen())
        if (seen.files, seen.digest) == (files, store.readable_or(Reconciled()).digest):
            schemas.KNOWN_SOUND.update(seen.schemas)
            release.notice_edit(store, self.kernel.catalog)  # another project may share the data folder
            return
        self.refresh()
        change = Change(store)
        seen.files, seen.digest = files, self.kernel.catalog.digest
        seen.schemas = tuple({schemas.hash_of(schema) for schema, _, _ in self.kernel.catalog.schemas()})
        change.put(seen)
        with suppress(Unavailable):  # without it, or after a lost race, the next command only takes longer
            store.commit(change)

    def drain(self) -> None:
        """Serve this process's own claims and wake-ups, and those that they lead to, until none is ready."""
        while self._claimed:
            key, work = self._claimed.popitem()
            with postponing(self.kernel.store, key):
                work()
        self._drain(set())

    def tick(self) -> None:
        """Work off all that is due."""
        fired: set[Key] = set()
        sweep(self.kernel.store, timedelta(), afresh=True)
        while self._drain(fired):
            sweep(self.kernel.store, timedelta(), afresh=True)

    def _drain(self, fired: set[Key]) -> bool:
        store, worked = self.kernel.store, False
        began = store.clock.now()
        while key := self.queue.take():
            if key not in fired:  # or a schedule that comes round faster than its runs end would never let this end
                wake(self.kernel, key)
                worked = True
            if record_of(key) is Schedule:
                item = store.table.get(key)
                if not (item and item.due_at and item.due_at <= began):  # catching up may take several commits
                    fired.add(key)
        return worked


def _machines_in(folder: Path) -> object:
    from wakeful.machines.local import LocalMachines  # most commands use none

    return LocalMachines(folder)


@contextmanager
def open_local(
    project: Path,
    data_dir: Path,
    clock: Clock,
    signal: Signals = lambda signal: None,
    base_url: str | None = None,
    workers: int = 0,
    *,
    debug: bool = False,
    settings: str | None = LOCAL,
) -> Iterator[Local]:
    """The project is read and reconciled by `refresh`, which the caller calls first. `workers` is for each queue."""
    Catalog(project)  # refuse a wrong project before making a data folder for it
    try:
        data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not any(data_dir.iterdir()):  # it will hold secrets, and not every project has a .gitignore from `init`
            (data_dir / ".gitignore").write_text("/*\n")
    except OSError as error:
        if is_full(error):
            raise DiskFull(data_dir) from error
        raise Refused(
            f"The data folder {data_dir} cannot be made: {error.strerror}. Give another --data-dir."
        ) from None
    file = data_dir / "table.sqlite"
    alone = bool(workers) and is_unused(file)  # this also finds a process that holds no lock, as an earlier release's
    with ExitStack() as stack:
        table, queue = SqliteTable(file, clock), LocalQueue(clock)
        stack.callback(table.close)
        store = Store(table, FileBlobs(data_dir / "blobs"), queue, clock, signal)
        adopt = stack.enter_context(orphans.sharing(data_dir, store))  # held until the sandboxes are gone
        last_pass = LastPass()
        sandboxes = Sandboxes(most_idle=workers or MOST_IDLE, debug=debug)  # or a burst's runs would each start one
        kernel = replace(
            wire(store, SecretFile(data_dir / "secrets.json"), project, sandboxes, settings),
            aws=aws.users_own,
            base_url=base_url,
            machines=cache(partial(_machines_in, data_dir / "machines")),
            seats=seats.among(workers),
            scheduling_since=lambda: last_pass.unbroken_since(clock.now(), OUTAGE),
        )
        stack.callback(kernel.sandboxes.close)
        rewind.note_pretence(store)
        yield Local(kernel, queue, last_pass, adopt if alone else lambda: None)
        rewind.note_pretence(store)  # again, in case a `dev` beside this process has already undone the first part
