"""The built-in run behind `wakeful new --prompt`: a model writes an automation, and mends its faults.

The draft is the run's output. Nothing here runs it, or writes to the project.
"""

import json
import re
import secrets
from functools import partial
from importlib.resources import files

from wakeful.agents.loop import MAX_BAD_REPLIES, Loop, TurnContext, establish
from wakeful.agents.models import Message
from wakeful.catalog.drafts import Draft, checked_handle
from wakeful.catalog.reading.layout import MANIFEST, folder_of
from wakeful.errors import NotFound, Refused
from wakeful.kernel.access import gate
from wakeful.kernel.access.unknown_names import misspellings
from wakeful.kernel.admission.firings import Admission, Firing, admit
from wakeful.kernel.engine.execution import Execution
from wakeful.kernel.engine.journal import Call
from wakeful.kernel.engine.kernel import Kernel
from wakeful.kernel.runs.lifecycle import Ending
from wakeful.names import Handle
from wakeful.substrate.store import Change
from wakeful.values import Json, decode

MAX_DRAFTS = 3
MAX_FAULTS = 20
LONGEST_PROMPT = 8000

_BLOCK = re.compile(r"^```(json|python)[ \t\r]*\n(.*?)^```[ \t\r]*$", re.DOTALL | re.MULTILINE)


def start(kernel: Kernel, agent: str, handle: str, prompt: str, model: str) -> Admission:
    if not prompt.strip() or len(prompt) > LONGEST_PROMPT:
        raise Refused(
            f"The prompt is blank, or has over {LONGEST_PROMPT:,} characters. Say briefly what is to be done."
        )
    if faults := kernel.catalog.settings_faults:
        raise Refused(f"No model can be asked while the settings are broken: {faults[0]}")
    if kernel.catalog.get(program := Handle.of("draft", model)) is None:
        raise NotFound(f'There is no model {model!r:.80}. Give a name from "models" in wakeful.json.')
    given = {"handle": checked_handle(handle), "prompt": prompt}
    firing = Firing(program, "call", secrets.token_hex(16), kernel.store.clock.now(), given, agent=agent)
    return kernel.store.transact(lambda change: admit(change, kernel.catalog, firing))


def run(execution: Execution) -> Ending:
    given, caller = execution.input(), gate.caller_of(execution.run, execution.automation)
    # The model is told of the project's tools, and may call none.
    call, offered = Call("context", "", {}, "context"), caller._replace(tools=("*",))
    context, _ = establish(execution, call, offered, lambda change, offer: _gather(execution, given))
    tools = "\n".join(f"- {each.name}: {each.description} {json.dumps(each.parameters)}" for each in context.tools)
    context.system, context.tools = f"{context.system}\n\n## Tools\n{tools}", []

    for number in range(1, MAX_DRAFTS + 1):
        reply = Loop(execution, caller, context, f"draft {number}: ").answer().text
        check = partial(_check, execution, given, reply)
        checked = execution.journaled(Call("validate", "", {}, f"draft {number}: validate"), check, acts=False)
        if not checked["faults"]:
            return Ending("succeeded", f"Drafted {given['handle']}", checked["draft"])
        faults = "\n".join(checked["faults"][:MAX_FAULTS])
        context.messages += [
            Message(role="assistant", text=reply or "…"),
            Message(role="user", text=f"Mend these faults, and send both blocks again, whole.\n{faults}"),
        ]
    raise Refused(
        f"The model wrote {MAX_DRAFTS} drafts, and the last still has faults. Nothing is saved. "
        f"Reword the prompt, or use a stronger model.\n{faults}",
        code="invalid_output",
    )


def _gather(execution: Execution, given: Json) -> TurnContext:
    catalog = execution.kernel.catalog
    settings = catalog.settings
    project = {
        "timezone": settings.timezone,
        "models": list(settings.models),
        "channels": list(settings.channels),
        "connections": list(settings.connections),
        "automations": list(catalog.automations),
        "apps": {name: app.manifest.model_dump(mode="json") for name, app in catalog.apps.items() if not app.faults},
    }
    guide = files("wakeful.agents").joinpath("drafting_guide.md").read_text(encoding="utf-8")
    return TurnContext(
        model=execution.automation.manifest.requires.model or "default",
        system=f"{guide}\n## This project\n{json.dumps(project, ensure_ascii=False)}",
        messages=[Message(role="user", text=f"Write the automation {given['handle']}.\n\n{given['prompt']}")],
        max_calls=MAX_BAD_REPLIES,
    )


def _check(execution: Execution, given: Json, reply: str, change: Change) -> Json:
    try:
        draft = _read(reply, given, execution.run.id)
    except Refused as refusal:
        return {"faults": [str(refusal)]}
    kernel, folder = execution.kernel, f"{folder_of(draft.handle)}/"
    with draft.tried_in(kernel.catalog.root, kernel.catalog.stack) as catalog:
        found = [*catalog.faults, *catalog.warnings, *misspellings(catalog, list(kernel.tools.built_in.values()))]
        barred = catalog.barred_hooks(draft.handle)  # which only the owner can allow
    faults = [str(each) for each in found if each.file.startswith(folder) and each not in barred]
    return {"faults": faults, "draft": {"manifest": draft.manifest, "handler": draft.handler}}


def _read(reply: str, given: Json, run_id: str) -> Draft:
    blocks = dict(_BLOCK.findall(reply))
    if len(blocks) < 2:
        raise Refused("The reply must have a ```json block and a ```python block, each fence on a line of its own.")
    if not isinstance(manifest := decode(blocks["json"], MANIFEST), dict):
        raise Refused(f"{MANIFEST} must be an object.")
    manifest.pop("$schema", None)  # an editor would fetch it
    generated = {"by": "wakeful new", "runId": run_id}
    imposed = {"enabled": False, "sandbox": "isolated", "generated": generated, "prompt": given["prompt"]}
    return Draft(given["handle"], manifest | imposed, blocks["python"])
