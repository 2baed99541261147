"""The gate: capability, arguments, permission, then policy. Every tool call passes it, however its run began."""

from fnmatch import fnmatchcase

from wakeful.catalog.automation import Automation
from wakeful.catalog.catalog import Catalog
from wakeful.catalog.files.agents import Agent
from wakeful.catalog.files.settings import Policy, Rule
from wakeful.catalog.matching import matches
from wakeful.catalog.reading.layout import AGENT
from wakeful.catalog.reading.schemas import violation
from wakeful.errors import Refused
from wakeful.kernel.access import arguments, grants
from wakeful.kernel.access.tools import Caller, Tool, Use
from wakeful.kernel.runs.records import Run, Verdict
from wakeful.names import Handle, Scope
from wakeful.substrate.identity.permissions import DEFAULT_WORKSPACE, SYSTEM, Rights
from wakeful.substrate.store import Store
from wakeful.values import Json

_STRICTEST_FIRST = ("deny", "ask", "allow")


def caller_of(run: Run, automation: Automation) -> Caller:
    tools = tuple(automation.manifest.requires.tools)
    return Caller(run.agent or run.handle, run.handle, tools, automation.app, run.workspace, automation.within)


def as_declared(catalog: Catalog, caller: Caller) -> Caller:
    """Kept to its own `tools`, if it is an agent that a file declares. A broken file lists none."""
    if (agent := catalog.agent(caller.agent)) is None:
        return caller
    return caller._replace(within=tuple(agent.tools) if isinstance(agent, Agent) else ())


def rights_of(store: Store, catalog: Catalog, agent: str) -> Rights:
    """An automation or a declared agent may use what its workspaces have, until someone says otherwise."""
    if isinstance(bot := catalog.agent(agent), Agent):
        written = bot.declared.permissions
        implied: dict[str, str] = {Scope.of("workspace", name): "x" for name in bot.declared.workspaces}
        return Rights(store, agent, implied | written, implied.keys() - written.keys())
    return Rights(store, agent, {Scope.of("workspace", DEFAULT_WORKSPACE): "x"} if Handle(agent).is_automation else {})


def unlisted(caller: Caller, name: str) -> Verdict | None:
    if caller.lists(name):
        return None
    if not Handle(caller.handle).is_agent and not caller._replace(within=("*",)).lists(name):
        return _deny("requires.tools", f'{caller.handle} does not list the tool {name!r}. Add it to "requires.tools".')
    where = "this call of ctx.agent" if Handle(caller.agent).is_automation else f"its {AGENT}"
    return _deny("tools", f'{caller.agent} does not list the tool {name!r}. Add it to "tools" in {where}.')


def ruled_out(store: Store, catalog: Catalog, caller: Caller, tool: Tool) -> bool:
    """Whether every call would be denied, whatever its arguments."""
    if rights_of(store, catalog, caller.agent).lacks("x", Scope.of("tool", tool.name), caller.workspace):
        return True
    policy = catalog.settings.policy
    rules = [rule for rule in policy.rules if _concerns(rule, caller, tool)]
    if any(rule.decision == "deny" and _covers_every_call(rule, tool) for rule in rules):
        return True
    # Only an MCP tool is judged by the default alone. With the others, that depends on the arguments.
    default = policy.default.read if tool.remote and tool.reads({}) else policy.default.write
    return tool.remote and default == "deny" and all(rule.decision == "deny" for rule in rules)


def unreadable(catalog: Catalog, caller: Caller) -> Verdict | None:
    """Asked before anything is looked up, since a broken wakeful.json makes all that it declares look missing."""
    if caller.agent == SYSTEM or not catalog.settings_faults:
        return None
    return _deny("policy", f"No tool may be used while the policy is unreadable: {catalog.settings_faults[0]}")


def meant_arguments(catalog: Catalog, tool: Tool, written: dict[str, Json]) -> dict[str, Json]:
    """For a model's call. A handler's arguments are taken as written, since a None there is as likely a bug."""
    args = arguments.as_meant(tool.schema(), written, catalog.settings.named_timezone)
    return tool.as_meant(catalog, args) if isinstance(args, dict) else written


def checked_arguments(tool: Tool, args: Json) -> dict[str, Json]:
    """With the schema's defaults, so that a rule sees what the tool will."""
    schema = tool.schema()
    if mismatch := violation(schema, args, python_first=False):
        raise Refused(f"The arguments do not fit the tool {tool.name}: {mismatch}.", code="invalid_arguments")
    properties = schema.get("properties", {}).items()
    defaults = {name: each["default"] for name, each in properties if isinstance(each, dict) and "default" in each}
    if tool.remote:  # a server's own default may not fit, as null for a string, and it would then refuse the call
        for name in defaults.keys() - args.keys():
            if violation(schema, {name: defaults[name], **args}, python_first=False):
                del defaults[name]
    return {**defaults, **args}


def judge(
    store: Store, catalog: Catalog, caller: Caller, tool: Tool, args: dict[str, Json], use: Use, run: Run
) -> Verdict:
    if caller.agent == SYSTEM:  # or a rule could hold back the very message that asks for its approval
        return Verdict(decision="allow", rule="system")

    rights = rights_of(store, catalog, caller.agent)
    for any_of, scope in (("x", Scope.of("tool", tool.name)), (use.rights, use.resource)):
        if scope and (lack := rights.lacks(any_of, scope, caller.workspace)):
            return _deny(f"permission on {scope}", lack)

    verdict, for_taint = _by_policy(catalog.settings.policy, caller, tool, args, use, run)
    # Whoever said "always" had not seen what this run has read.
    if (
        verdict.decision == "ask"
        and not for_taint
        and (grant := grants.covering(store, caller.agent, tool.name, use.target))
    ):
        return Verdict(decision="allow", rule=f"grant {grant.id}", by=grant.by)
    return verdict


def _by_policy(
    policy: Policy, caller: Caller, tool: Tool, args: dict[str, Json], use: Use, run: Run
) -> tuple[Verdict, bool]:
    """With whether a rule on taint gave it. Of equally strict rules, such a one counts."""
    matching = [
        (each, f"policy.rules[{index}]")
        for index, each in enumerate(policy.rules)
        if _concerns(each, caller, tool) and _fits(each, tool, args, use, run)
    ]
    for_taint = False
    if matching:
        strictest, rule = min(
            matching, key=lambda each: (_STRICTEST_FIRST.index(each[0].decision), not each[0].tainted)
        )
        decision, for_taint = strictest.decision, bool(strictest.tainted)
    elif use.own:
        decision, rule = "allow", "own"
    elif tool.reads(args):
        decision, rule = policy.default.read, "policy.default.read"
    else:
        decision, rule = policy.default.write, "policy.default.write"
    if decision == "deny":
        whom = f"{caller.agent} in a run that has read what a stranger could write" if for_taint else caller.agent
        return _deny(
            rule, f"{rule} in wakeful.json denies {tool.name} to {whom}. Change it, if that is wrong."
        ), for_taint
    return Verdict(decision=decision, rule=rule), for_taint


def _fits(rule: Rule, tool: Tool, args: dict[str, Json], use: Use, run: Run) -> bool:
    # A reply could say the same in the same place, without asking. A reminder is one that comes later, but only a
    # person's message in a chat earns it, or each task could set the next.
    in_chat = run.cause.kind == "message" and run.lineage.address is not None and not run.lineage.run_id
    like_a_reply = use.answers or (use.reminds and in_chat)
    tainted = bool(run.taint) and not (like_a_reply and rule.tool != tool.name)
    if use.contained and rule.tool == "*":  # each result there taints, so every call but the first would ask
        tainted = False
    effect = "read" if tool.reads(args) else "write"
    return rule.tainted in (None, tainted) and rule.effect in (None, effect) and matches(rule.args, args)


def _covers_every_call(rule: Rule, tool: Tool) -> bool:
    """Any other tool's effect may depend on its arguments."""
    effect = ("read" if tool.reads({}) else "write") if tool.remote or tool.read_only else None
    return not rule.args and rule.tainted is None and rule.effect in (None, effect)


def _concerns(rule: Rule, caller: Caller, tool: Tool) -> bool:
    return fnmatchcase(tool.name, rule.tool) and any(fnmatchcase(by, rule.by) for by in (caller.agent, caller.handle))


def _deny(rule: str, reason: str) -> Verdict:
    return Verdict(decision="deny", rule=rule, reason=reason)
