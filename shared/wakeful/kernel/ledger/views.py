"""Runs, nodes, firings, approvals and grants as users see them: in the API, the CLI, pages and `ctx.runs`."""

from datetime import datetime
from typing import Any, Generic, Literal, Self, TypeVar
from zoneinfo import ZoneInfo

from pydantic import BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel

from wakeful.catalog.triggers import KINDS
from wakeful.clock import stamp
from wakeful.kernel.access.approvals import CHOICES, Approval, Choice, Kind, State
from wakeful.kernel.admission.firings import ActivationRecord, Skip
from wakeful.kernel.runs.records import NANO, Cause, Input, Node, Result, Run, Status, Usage
from wakeful.substrate.content.taint import shown
from wakeful.substrate.store import Store
from wakeful.substrate.store.payloads import Payloads
from wakeful.values import Json

CAUSES = {
    **{kind: each.cause for kind, each in KINDS.models.items()},
    "heartbeat": "Its heartbeat came",
    "signal": "A work signal came due",
    "manual": "Someone ran it",
    "message": "A message arrived",
    "invoke": "Another run invoked it",
    "start": "Another run started it",
    "restart": "Its last run restarted",
    "ambient": "A message came up for an ambient check",
    "failure": "A run that names it in onFailure failed",
    "rerun": "Someone ran an earlier run afresh",
    "call": "Someone called a tool",
    "reply": "An agent replied",
    "result": "A run ended with something to say",
    "notice": "A chat was due a notice",
    "press": "Someone pressed a button",
    "approval": "A run asked for approval",
    "alert": "An alert was raised",
}


def in_words(kind: str, event: str | None = None) -> str:
    words = CAUSES.get(kind, f"A trigger of the kind {kind} fired")  # one from a newer release
    return f"{words} ({event})" if event else words


class View(BaseModel):
    model_config = ConfigDict(
        alias_generator=to_camel, validate_by_name=True, serialize_by_alias=True, defer_build=True
    )

    @classmethod
    def of(cls, source: object, /, **given: Any) -> Self:
        """A field that is not given is the source's own of that name. Times are stamped."""
        own = {name: getattr(source, name) for name in cls.model_fields.keys() - given if hasattr(source, name)}
        return cls(**{name: stamp(each) if isinstance(each, datetime) else each for name, each in own.items()}, **given)

    def json_value(self) -> dict[str, Json]:
        """Not pydantic's JSON mode, which would not pass on every value of a user's unchanged."""
        return self.model_dump()


V = TypeVar("V", bound=View)


class Page(View, Generic[V]):
    items: list[V]
    cursor: str | None = Field(default=None, description="Pass it back for the next page. Null on the last.")


class ErrorView(View):
    code: str
    message: str
    traceback: str | None = None


class TriggerView(View):
    kind: str
    firing_id: str
    scheduled_for: str | None
    event: str | None


class WaitingForView(View):
    kind: str
    name: str | None
    until: str | None
    holder: str | None = Field(default=None, exclude_if=lambda id: id is None, description="A run in the lane.")


class ModelUsageView(View):
    tokens: int
    input_tokens: int
    cached_tokens: int = Field(description="Those of the input that the provider read from its cache.")
    output_tokens: int
    cost_usd: float
    model_calls: int
    unpriced_calls: int = Field(description="Those whose cost is unknown, and so missing from `costUsd`.")
    machine_seconds: float
    machine_cost_usd: float = Field(description="The machines' part of `costUsd`.")


class UsageView(ModelUsageView):
    active_ms: int = Field(description="In all its attempts.")


class RunView(View):
    id: str
    handle: str
    agent: str = Field(description="Whom it acts as.")
    status: Status
    trigger: TriggerView
    key: str | None = Field(description="What it was started with, so that a repeat would start no other.")
    conversation_id: str
    parent_run_id: str | None
    caused_by_run_id: str | None
    first_run_id: str | None = Field(
        default=None, exclude_if=lambda id: id is None, description="The first of its series, if it came of a restart."
    )
    next_run_id: str | None = Field(
        default=None, exclude_if=lambda id: id is None, description="Its successor, if it ended by restarting."
    )
    tainted_by: list[str] = Field(description="What it has read that a stranger could write: the first five sources.")
    machines: list[str] = Field(default=[], exclude_if=lambda ids: not ids, description="The leases that it has used.")
    waiting_for: WaitingForView | None
    input: Any
    summary: str | None
    output: Any
    error: ErrorView | None
    created_at: str
    started_at: str | None
    ended_at: str | None
    retries: int
    pinned: bool
    usage: UsageView
    trace_id: str | None = Field(description="In a project with `telemetry`.")


class Searched(View):
    runs: int = Field(description="How many this page looked at.")
    back_to: str | None = Field(description="The time that it got to. Null once it has looked at all.")


class RunPage(Page[RunView]):
    searched: Searched | None = Field(default=None, exclude_if=lambda how: how is None, description="Of a search.")


class GateView(View):
    decision: str
    rule: str
    by: str | None = Field(description="The person who decided, if one did.")
    resolved_by: str | None = Field(description="The person who dealt with its unknown outcome, if one did.")
    approval_id: str | None


class NodeView(View):
    seq: int
    kind: str
    name: str
    step: str | None
    fork: int | None = Field(description="In a branch: the `seq` of its `map` or `race`.")
    branch: str | None = Field(description="Its index or key there. A node of the kind `branch` holds its result.")
    status: str
    args: Any
    output: Any
    preview: str | None = Field(
        default=None, exclude_if=lambda text: text is None, description="Of a push: the diff that it publishes."
    )
    abridged: bool = Field(description="A long detail leaves out `args` and `output`. A page of nodes has them.")
    error: ErrorView | None
    logs: list[Any] = Field(description="What was logged since the node before: at, level, message and any fields.")
    gate: GateView | None
    usage: ModelUsageView | None = Field(description="Of a model call.")
    child_run_id: str | None
    retries: int = Field(description="How many of the call's own `retries` it has used.")
    started_at: str
    ended_at: str | None


class ArtifactView(View):
    name: str
    size: int
    sha256: str
    text: bool
    blob: str = Field(exclude=True)
    original: Any = Field(default=None, exclude=True)  # the text, if the blob is a masked copy of it


class OpenStepView(View):
    name: str
    fork: int | None
    branch: str | None
    started_at: str


class RunDetail(RunView):
    nodes: list[NodeView]
    open_steps: list[OpenStepView] = Field(
        default=[],
        exclude_if=lambda steps: not steps,
        description="Slow steps that have no node: those under way, or those that the run's end cut short.",
    )
    logs: list[Any] = Field(description="All of the run's log lines, in order.")
    artifacts: list[ArtifactView]
    acted_on: list[int] = Field(description="Failed nodes that the handler acted on. Only a forced retry repeats them.")


class FiringView(View):
    id: str
    handle: str
    kind: str
    cause: str = Field(description="The trigger, in plain words.")
    at: str
    outcome: Literal["started", "held", "merged", "skipped", "overdue"]
    reason: str | None
    detail: str | None
    count: int = Field(description="How many slots it stands for.")
    scheduled_for: str | None
    run_id: str | None
    run_status: Status | None = Field(description="Null also once the run has been removed from history.")


class ApprovalView(View):
    id: str
    kind: Kind = Field(
        description="A gated `call`, a yes-or-no `question`, an `ask` for a text, or an `unknown` outcome."
    )
    status: State = Field(description="`pending`, `expired`, `cancelled`, or the choice that was made.")
    choices: list[Choice]
    run_id: str
    run_status: Status | None = Field(description="Null once the run has been removed from history, as is `args`.")
    seq: int = Field(description="The node that it is bound to.")
    handle: str
    agent: str = Field(description="Whose call it is.")
    tool: str = Field(description="`ctx.approve` or `ctx.ask`, for a handler's question.")
    args: Any
    preview: str | None = Field(description="What the call will do, if its arguments do not say: a push's diff.")
    target: str = Field(description="With the agent and the tool, what `always` would cover.")
    rule: str | None = Field(description="The gate's rule.")
    tainted_by: list[str] = Field(description="What its run had read by then that a stranger could write.")
    problem: str | None = Field(description="Why the outcome is unknown, if more is known than that a worker died.")
    created_at: str
    expires_at: str
    decided_by: str | None
    decided_at: str | None
    reason: str | None = Field(description="That a person gave for denying it.")


class GrantView(View):
    id: str
    agent: str
    tool: str
    target: str
    by: str
    created_at: str


def view_run(payloads: Payloads, run: Run, given: Input | None, holder: str | None = None) -> RunView:
    result = run.result or Result()
    return RunView.of(
        run,
        agent=run.agent or run.handle,
        key=run.cause.key,
        trigger=TriggerView.of(run.cause, scheduled_for=_slot(run.cause)),
        parent_run_id=run.lineage.run_id if run.parent_node else None,
        caused_by_run_id=run.lineage.run_id,
        first_run_id=run.first_id,
        next_run_id=run.next_id,
        tainted_by=shown(run.taint),
        waiting_for=run.waiting_for and WaitingForView.of(run.waiting_for, holder=holder),
        input=payloads.unpack((given.shown or given.value) if given else None),
        summary=payloads.unpack(result.summary),
        output=payloads.unpack(result.output),
        error=result.error and ErrorView.of(result.error),
        usage=UsageView.of(view_usage(run.usage), active_ms=run.earlier_ms + run.active_ms),
        trace_id=run.trace and run.trace.id,
    )


def view_node(payloads: Payloads, node: Node, *, abridged: bool = False) -> NodeView:
    return NodeView.of(
        node,
        args={} if abridged else payloads.unpack(node.args) or {},
        output=payloads.unpack(node.output) if node.status == "succeeded" and not abridged else None,
        preview=None if abridged else payloads.unpack(node.preview),
        abridged=abridged,
        branch=node.branch if node.fork else None,
        error=node.error and ErrorView.of(node.error),
        logs=payloads.unpack(node.logs) or [],
        gate=node.verdict and GateView.of(node.verdict, approval_id=node.approval_id),
        usage=node.usage and view_usage(node.usage),
    )


def view_firing(activation: ActivationRecord, run: Run | None) -> FiringView:
    skip, outcome = activation.skip, activation.outcome
    if outcome == "started" and run and run.waiting_for and run.waiting_for.kind == "throttle":
        detail = f"Its run is queued until the throttle of {run.waiting_for.name} has room."
        skip, outcome = Skip(reason="throttle", detail=detail), "held"
    return FiringView.of(
        activation,
        id=activation.cause.firing_id,
        kind=activation.cause.kind,
        cause=in_words(activation.cause.kind, activation.cause.event),
        outcome=outcome,
        reason=skip.reason if skip else None,
        detail=skip.detail if skip else None,
        count=skip.count if skip else 1,
        scheduled_for=_slot(activation.cause),
        run_status=run.status if run else None,
    )


def view_approval(store: Store, approval: Approval) -> ApprovalView:
    run, node = store.get(Run, Run.key_of(approval.run_id)), store.get(Node, Node.key_of(approval.run_id, approval.seq))
    state = approval.state(run, store.clock.now())
    in_doubt = (approval.kind, state) == ("unknown", "pending")
    return ApprovalView.of(
        approval,
        status=state,
        choices=list(CHOICES[approval.kind]) if state == "pending" else [],
        run_status=run.status if run else None,
        tool=approval.asked_by,
        args=(store.payloads.unpack(node.args) or {}) if node else None,
        preview=store.payloads.unpack(node.preview) if node else None,
        rule=node.verdict.rule if node and node.verdict else None,
        tainted_by=shown(approval.taint),
        reason=node.verdict.reason if state == "deny" and node and node.verdict else None,
        problem=node.error.message if in_doubt and node and node.error else None,
        expires_at=stamp(approval.until),
    )


def view_usage(usage: Usage) -> ModelUsageView:
    return ModelUsageView.of(
        usage,
        cost_usd=usage.nano_usd / NANO,
        machine_seconds=usage.machine_ms / 1000,
        machine_cost_usd=usage.machine_nano_usd / NANO,
    )


def time(at: datetime | None) -> str | None:
    return stamp(at) if at else None


def in_zone(slot: datetime, zone: str) -> str:
    return slot.astimezone(ZoneInfo(zone)).isoformat(timespec="seconds")


def _slot(cause: Cause) -> str | None:
    return in_zone(cause.scheduled_for, cause.zone) if cause.scheduled_for else None
