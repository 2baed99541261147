"""`list`, `run`, `pause` and `resume`."""

from typing import Annotated

import typer

from wakeful.control.cli.following import follow_admitted
from wakeful.control.cli.options import Debug, HandleArgument, Input, RunKey, read_input
from wakeful.control.cli.session import Session
from wakeful.control.cli.targets import app_and_id
from wakeful.control.wording import trigger_in_words
from wakeful.errors import Refused
from wakeful.names import Handle
from wakeful.routes import Route
from wakeful.values import Json


def list_automations(session: Session) -> None:
    """List automations, with their triggers and next firing."""
    automations = session.target.items(Route.LIST_AUTOMATIONS)
    session.out.table(automations, ("HANDLE", "STATE", "TRIGGERS", "NEXT", "UI", "NAME"), _automation_row)
    for each in automations:
        for url in each["chatUrls"]:
            session.out.progress(f"{each['handle']} takes chat at {url}")
        if each["faults"]:
            session.out.note(f"{each['handle']} is broken. See `wakeful validate`.")
        for name in each["missingSecrets"]:
            session.out.note(f"{each['handle']} lacks a secret. Run `wakeful secrets set {name}`.")


def run(
    session: Session,
    handle: HandleArgument,
    input: Input = None,
    key: RunKey = None,
    at: Annotated[str | None, typer.Option(metavar="T", help="Start at this time: 2027-01-31T09:00:00Z.")] = None,
    debug: Debug = False,
) -> None:
    """Fire an automation, and show its run once it ends or waits."""
    if Handle(handle).is_agent:
        raise Refused(f"{handle:.80} is an agent, which is not run by hand. Use `wakeful chat`.")
    if debug:
        session.lend_terminal()
    body = {"input": read_input(input), "key": key} | ({"at": at} if at else {})
    session.target.expect_run()
    follow_admitted(session, session.target.call(Route.RUN_NOW, *app_and_id(session.target, Handle(handle)), **body))


def pause(session: Session, handle: HandleArgument) -> None:
    """Hold what an automation's triggers fire, until it is resumed."""
    found = _set_paused(session, Route.PAUSE_AUTOMATION, Handle(handle))
    text = f"Paused {found['handle']}. Its firings are held until `wakeful resume {found['handle']}`."
    session.out.show(found, lambda _: text)


def resume(session: Session, handle: HandleArgument) -> None:
    """Release a paused automation's firings, in order."""
    found = _set_paused(session, Route.RESUME_AUTOMATION, Handle(handle))
    released = f"Releasing {found['held']:,} held, in order." if found["held"] else "Nothing was held."
    session.out.show(found, lambda _: f"Resumed {found['handle']}. {released}")
    session.target.work()


def _set_paused(session: Session, route: Route, handle: Handle) -> Json:
    if handle.is_agent:
        raise Refused(f"{handle:.80} is an agent. For its heartbeat and tasks, see `wakeful schedules pause`.")
    return session.target.call(route, *app_and_id(session.target, handle))


def _automation_row(automation: Json) -> tuple[object, ...]:
    working = "paused" if automation.get("paused") else "enabled"  # a stack of an older release does not say
    state = "broken" if automation["faults"] else working if automation["enabled"] else "disabled"
    by_hand = "message" if Handle(automation["handle"]).is_agent else "manual"
    triggers = ", ".join(map(trigger_in_words, automation["triggers"])) or (None if automation["faults"] else by_hand)
    ui = "yes" if automation["appHasUi"] else "no"
    return automation["handle"], state, triggers, automation["nextAt"], ui, automation["name"]
