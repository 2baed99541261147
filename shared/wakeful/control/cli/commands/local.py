"""`dev` and `tick`: the scheduler and the workers, on a laptop."""

from typing import Annotated

import typer

from wakeful.control import address
from wakeful.control.cli.options import Debug
from wakeful.control.cli.session import Session


def dev(
    session: Session,
    port: Annotated[int, typer.Option(min=0, max=65535, metavar="N", help="0 picks a free one.")] = address.PORT,
) -> None:
    """Serve the whole stack on 127.0.0.1, and pick up edits."""
    from wakeful.control.dev.reporter import Reporter
    from wakeful.control.dev.server import listen, serve, url_of
    from wakeful.control.dev.workers import WORKERS

    reporter, out = Reporter(session.out.progress), session.out
    listener = session.resources.enter_context(listen(port))
    local = session.open_local(reporter.note, address.public() or url_of(listener), WORKERS)
    session.resources.enter_context(reporter.overhearing(session.data_dir / address.SIGNALS))
    address.remember(session.data_dir, url_of(listener))
    place = {"url": url_of(listener), "project": str(local.kernel.catalog.root), "dataDir": str(session.data_dir)}
    out.show(place, "Wakeful is at {url}\nProject: {project}\nData: {dataDir}".format_map)
    serve(local, listener, reporter)


def tick(
    session: Session,
    rewind: Annotated[
        bool, typer.Option("--rewind", help="First set schedules and sleeps back, after a clock that was ahead.")
    ] = False,
    debug: Debug = False,
) -> None:
    """Make one scheduler pass, and work off all that is due."""
    from wakeful.control.dev.reporter import Reporter
    from wakeful.runtime import rewind as rewinding

    if debug:
        session.lend_terminal()
    reporter = Reporter(session.out.progress)
    local = session.open_local(reporter.note)
    if undone := (rewinding.rewind if rewind else rewinding.undo_pretence)(local.kernel.store):
        session.out.note(undone)
    local.refresh()
    for fault in local.kernel.catalog.faults:
        session.out.note(f"Fault: {fault}")
    local.passes.record()
    with session.out.busy("Working off what is due"):
        local.tick()
    session.out.show(reporter.report(local.kernel.store))
    session.out.note(f"Nothing more is due in the local data folder {session.data_dir}.")
