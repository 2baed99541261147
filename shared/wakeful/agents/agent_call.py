"""`ctx.agent`: one turn of a model for a handler, with no conversation and no memory."""

from wakeful.agents import marking
from wakeful.agents.context.offer import Offer
from wakeful.agents.loop import Loop, TurnContext, establish
from wakeful.agents.models import Message
from wakeful.catalog.faults import BadValue
from wakeful.catalog.files.agents import MAX_MODEL_CALLS, Limits
from wakeful.catalog.reading.schemas import check_schema
from wakeful.errors import Refused
from wakeful.kernel.access import gate
from wakeful.kernel.access.tools import Caller, no_such_tool
from wakeful.kernel.engine.execution import Execution
from wakeful.kernel.engine.journal import Call
from wakeful.substrate.store import Change
from wakeful.values import Json

_SYSTEM = f"A program is asking, and nobody can answer a question of yours. {marking.RULE}"


def call_agent(execution: Execution, call: Call) -> Json:
    prompt, schema, tools = (call.args.get(name) for name in ("prompt", "schema", "tools"))
    named = isinstance(tools, list) and all(isinstance(each, str) for each in tools)
    caller = gate.caller_of(execution.run, execution.automation)._replace(within=tuple(tools or ()) if named else ())

    def gather(change: Change, offer: Offer) -> TurnContext:
        if not isinstance(prompt, str) or not prompt.strip():
            raise Refused(f"ctx.agent was given the prompt {prompt!r:.80}. Give a text that is not blank.")
        if not named:
            raise Refused(f"ctx.agent was given the tools {tools!r:.80}. Give a list of names or globs.")
        for name in caller.within:
            _check_tool(execution, caller, name)
        return TurnContext(
            model=execution.automation.manifest.requires.model or "default",
            system="\n\n".join([_SYSTEM, *offer.notes]),
            messages=[Message(role="user", text=prompt)],
            max_calls=_most_calls(call.args.get("max_calls", Limits().model_calls_per_turn)),
            answer_schema=_checked(schema),
            must_answer=True,
        )

    context, seq = establish(execution, call, caller, gather)
    return Loop(execution, caller, context, f"agent {seq}: ").answer().value


def _check_tool(execution: Execution, caller: Caller, name: str) -> None:
    """A glob needs no check: it stands for those of `requires.tools` that it matches."""
    if any(each in name for each in "*?["):
        return
    if verdict := gate.unlisted(caller, name):
        raise Refused(str(verdict.reason), code="denied")
    if execution.kernel.tools.find(execution.kernel.catalog, name) is None:
        raise no_such_tool(name, execution.kernel.tools.built_in)


def _most_calls(given: Json) -> int:
    if type(given) is not int or not 1 <= given <= MAX_MODEL_CALLS:
        raise Refused(f"ctx.agent was given max_calls={given!r:.80}. Give a whole number from 1 to {MAX_MODEL_CALLS}.")
    return given


def _checked(schema: Json) -> dict[str, Json] | None:
    if not isinstance(schema, dict | None):
        raise Refused(f"ctx.agent was given the schema {schema!r:.80}. Give a JSON Schema, as a dict.")
    try:
        check_schema(schema or {})
    except BadValue as fault:
        raise Refused(f"ctx.agent cannot use its schema. {fault.rule} {fault.remedy}") from None
    return schema
