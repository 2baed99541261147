"""`init`, `validate` and `deploy`: from an installed Wakeful to a stack."""

import os
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from wakeful.control.cli.session import Session
from wakeful.errors import NotFound, WrongState
from wakeful.names import Handle
from wakeful.routes import Route
from wakeful.values import Json

if TYPE_CHECKING:
    from wakeful.kernel.engine.kernel import Kernel

SECONDS_FOR_A_RUN = 300


def init(
    session: Session,
    folder: Annotated[Path, typer.Argument(metavar="DIR")],
    assistant: Annotated[
        bool, typer.Option("--assistant", help="Make an assistant on Telegram. It asks for a bot's token and a key.")
    ] = False,
    model: Annotated[str | None, typer.Option(metavar="ID", help="The assistant's, as PROVIDER/NAME.")] = None,
) -> None:
    """Make a project, or add the files that one lacks. Nothing is overwritten."""
    from wakeful.control.project import starter

    if model and not assistant:
        raise typer.BadParameter("It is the assistant's model. Add --assistant.", param_hint="--model")
    if assistant:
        from wakeful.control.cli.assistant import make

        files, next_step = make(session, folder, model)
    else:
        files, next_step = starter.write(folder, session.stack), starter.dev_command(folder)
    made = {
        "project": str(folder.absolute()),
        "written": [name for name, written in files.items() if written],
        "kept": [name for name, written in files.items() if not written],
    }
    listing = "\n".join(f"{'Wrote' if written else 'Kept '} {name}" for name, written in files.items())
    session.out.show(made, lambda _: f"{listing}\n\nNext: {next_step}")
    ignored = (folder / ".gitignore").read_bytes()
    if unlisted := [f"{name}/" for name in (".wakeful", ".aws-sam") if name.encode() not in ignored]:
        session.out.note(f"Add {' and '.join(unlisted)} to .gitignore, to keep local data and builds out of git.")


def deploy(
    session: Session,
    for_sam: Annotated[list[str] | None, typer.Argument(metavar="[SAM OPTIONS]", help="For `sam deploy`.")] = None,
    ignore_waiting_runs: Annotated[
        bool, typer.Option("--ignore-waiting-runs", help="Do not check what the new code does to waiting runs.")
    ] = False,
) -> None:
    """Validate, build and deploy the project, and show its webhooks' URLs and its missing secrets."""
    from wakeful.backends.aws.stack import aim, parameters_of
    from wakeful.catalog.catalog import Catalog
    from wakeful.control.project.sam import Sam

    named = ["--stack-name", session.stack] if session.stack else []
    sam = Sam(session.project, [*named, *(for_sam or [])])
    session.stack = aim(*sam.destination())

    session.out.note(f"[1/3] Validating for the stack {session.stack}")
    _validate(session, waiting_runs=_exists(session.stack) and not ignore_waiting_runs)
    session.out.note("[2/3] Building")
    sam.build()
    session.out.note("[3/3] Deploying")
    sam.deploy()
    if "--no-execute-changeset" in (for_sam or []):
        session.out.show(None, lambda _: "SAM has made a change set, and deployed nothing.")
        return

    session.stack = aim(*sam.destination())  # `--guided` may have changed it
    status = session.target.call(Route.GET_STATUS)
    deployed = {"stack": session.stack, "urls": status["urls"], "missingSecrets": status["missingSecrets"]}
    session.out.show(deployed, _for_people)
    for each in status.get("missingSignIns", ()):
        session.out.note(f"{each['name']}: {each['problem']} Run `wakeful connections login {each['name']}`.")
    machines = Catalog(session.project, session.stack).settings.machines
    if machines and parameters_of(session.stack).get("Machines") != "true":
        remedy = "Run `wakeful deploy --parameter-overrides Machines=true`."
        session.out.note(f"The project declares machines, and the stack has none, so calls to them fail. {remedy}")


def _exists(stack: str) -> bool:
    from wakeful.backends.aws.stack import outputs_of

    try:
        return bool(outputs_of(stack))
    except (NotFound, WrongState):  # none yet, or one whose first deploy failed
        return False


def _validate(session: Session, *, waiting_runs: bool) -> None:
    verdict, findings, conclusion = _examine(session, waiting_runs=waiting_runs)
    for finding in findings:
        session.out.note(finding)
    if not verdict["valid"]:
        override = "" if verdict["faults"] else " To deploy all the same, add --ignore-waiting-runs."
        session.out.fail("invalid", f"{conclusion} Nothing was deployed.{override}")
    session.out.note(conclusion)


def _for_people(deployed: Json) -> str:
    on_stack = f"--stack {deployed['stack']}"
    lines = [f"The stack {deployed['stack']} is up. For its console, run `wakeful login {on_stack}`."]
    lines += [f"Webhook of {each['handle']}: {each['url']}" for each in deployed["urls"]["webhooks"]]
    lines += [
        f"{', '.join(each['neededBy'])} lacks a secret. Run `wakeful secrets set {each['name']} {on_stack}`."
        for each in deployed["missingSecrets"]
    ]
    routes = (each["url"].partition("/webhooks/channel:")[2] for each in deployed["urls"]["webhooks"])
    lines += [
        f"If the channel {name} is new here, run `wakeful channels connect {name} {on_stack}`."
        for name in filter(None, routes)
    ]
    lines.append(f"To prove that it works from end to end, run `wakeful doctor {on_stack}`.")
    return "\n".join(lines)


def validate(session: Session) -> None:
    """Report every fault in the project, and the waiting runs that its code would break."""
    verdict, findings, conclusion = _examine(session)
    if verdict["valid"]:
        session.out.show(verdict, lambda _: "\n".join([*findings, conclusion]))
        return
    session.out.show(verdict)
    session.out.note("\n".join(findings))
    session.out.exit(conclusion)


def _examine(session: Session, *, waiting_runs: bool = True) -> tuple[Json, list[str], str]:
    """The verdict, and for people a line for each finding and a conclusion. It changes nothing."""
    from wakeful.catalog import other_stacks
    from wakeful.catalog.catalog import Catalog
    from wakeful.catalog.reading.layout import LOCAL
    from wakeful.kernel.access.unknown_names import misspellings
    from wakeful.runtime.deferred import built_in_tools

    catalog = Catalog(session.project, session.stack or LOCAL)
    warnings = [*catalog.warnings, *misspellings(catalog, built_in_tools()), *other_stacks.warnings(catalog)]
    kernel = _kernel(session) if waiting_runs else None
    with session.out.busy("Trying the code on the runs that wait"):
        broken = _broken_runs(kernel) if kernel else []
    report = [f"Fault: {fault}" for fault in catalog.faults]
    report += [f"Warning: {warning}" for warning in warnings]
    report += [f"Would break run {run['runId']} of {run['handle']}: {run['error']['message']}" for run in broken]
    verdict = {
        "valid": not (catalog.faults or broken),
        "automations": sorted([*catalog.automations, *catalog.broken]),
        "agents": sorted(handle for handle in catalog.runnable if Handle(handle).is_agent),
        "faults": [asdict(fault) for fault in catalog.faults],
        "warnings": [asdict(warning) for warning in warnings],
        "brokenRuns": broken,
    }
    if verdict["valid"]:
        return verdict, report, f"{catalog.root} has {_count(len(catalog.automations), 'automation')} and no faults."
    breaks = f", and would break {_count(len(broken), 'waiting run')}" if broken else ""
    return verdict, report, f"{catalog.root} has {_count(len(catalog.faults), 'fault')}{breaks}."


def _kernel(session: Session) -> "Kernel | None":
    """The local code over the runs' own store, if there is one."""
    if session.stack is None:
        has_data = os.path.isdir(session.data_dir)  # noqa: PTH112  (a Path raises on a name that is too long)
        return session.open_local().kernel if has_data and any(session.data_dir.glob("*.sqlite")) else None

    from wakeful.backends.aws.stack import outputs_of
    from wakeful.runtime.aws import connect
    from wakeful.runtime.aws_intake import Environment

    outputs = outputs_of(session.stack)
    environment = Environment.model_construct(
        table=outputs["TableName"],
        bucket=outputs["BucketName"],
        queue_url=outputs["QueueUrl"],
        secrets_prefix=outputs["SecretsPrefix"],
        project=session.project,
        stack_name=session.stack,
    )
    kernel = connect(environment, lambda signal: None)
    session.resources.callback(kernel.sandboxes.close)
    return kernel


def _broken_runs(kernel: "Kernel") -> list[Json]:
    from wakeful.kernel.ledger import ledger
    from wakeful.kernel.operations.replay import dry_resume

    handles, cursor = set(kernel.catalog.runnable), None
    while True:  # for the runs of automations that the project no longer has
        page = ledger.runs(kernel.store, status="waiting", limit=ledger.MAX_PAGE, cursor=cursor)
        handles |= {run.handle for run in page.items}
        if not (cursor := page.cursor):
            break
    return [run.json_value() for handle in sorted(handles) for run in dry_resume(kernel, handle, SECONDS_FOR_A_RUN)]


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
