"""automation.json, and what is kept of files that have faults."""

from datetime import timedelta
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import AfterValidator, Discriminator, Field, Tag, ValidationInfo, field_validator

from wakeful.catalog.faults import BadValue, Fault
from wakeful.catalog.files.cancelling import MAX_RULES, CancelRule
from wakeful.catalog.files.flow import Batch, Debounce, Throttle
from wakeful.catalog.files.spending import Budget, ModelReference
from wakeful.catalog.reading.declared import Count, Declared, DeclaredFile, DottedPath, Duration, SecretName
from wakeful.catalog.reading.schemas import check_unless_known
from wakeful.catalog.triggers import Trigger
from wakeful.catalog.triggers.webhook import ReplyPolicy, WebhookTrigger
from wakeful.names import Handle


class Retries(Declared):
    max: int = Field(default=3, ge=0, le=100)
    backoff: Duration = timedelta(seconds=30)


class Concurrency(Declared):
    limit: Count = 1
    key: DottedPath | None = None
    on_busy: Literal["queue", "skip"] = "queue"


class Requires(Declared):
    """What is not listed is refused."""

    tools: list[str] = Field(default=[])
    secrets: list[SecretName] = Field(default=[], max_length=20)
    model: ModelReference | None = None
    aws: bool = Field(default=False, description="Credentials: a stack's HandlerRole's, or locally your own.")


class Delivery(Declared):
    mode: Literal["quiet", "notify"] = "quiet"
    channel: str


class KeyedConversation(Declared):
    key: DottedPath


def _conversation_form(conversation: Any) -> str | None:
    if isinstance(conversation, dict | KeyedConversation):
        return "KeyedConversation"
    return "[word]" if str(conversation).strip().lower() in ("dedicated", "fresh") else None


ConversationMode = Annotated[
    Annotated[KeyedConversation, Tag("KeyedConversation")] | Annotated[Literal["dedicated", "fresh"], Tag("[word]")],
    Discriminator(
        _conversation_form,
        custom_error_type="conversation",
        custom_error_message='It must be "dedicated", "fresh" or {"key": "dotted.path"}',
    ),
]


class KeepCount(Declared):
    count: Count


class KeepDays(Declared):
    days: int = Field(ge=1, le=36_500)


def _keep_form(keep: Any) -> str | None:
    if isinstance(keep, KeepCount | KeepDays):
        keep = dict(keep)
    if isinstance(keep, dict):
        return next((model.__name__ for model in (KeepCount, KeepDays) if model.model_fields.keys() & keep), None)
    return "[word]" if str(keep).strip().lower() in ("all", "errors") else None


Keep = Annotated[
    Annotated[KeepCount, Tag("KeepCount")]
    | Annotated[KeepDays, Tag("KeepDays")]
    | Annotated[Literal["all", "errors"], Tag("[word]")],
    Discriminator(
        _keep_form,
        custom_error_type="keep",
        custom_error_message='It must be {"count": N}, {"days": N}, "all" or "errors"',
    ),
]


class History(Declared):
    keep: Keep = Field(default_factory=lambda: KeepCount(count=100))


class RunLimits(Declared):
    schedules: int = Field(default=25, ge=0, le=100_000, description="How many schedules its runs may keep.")


class Manifest(DeclaredFile):
    name: str
    description: str | None = None
    version: str | int | float | None = None
    generated: Any = None
    """Whatever the tool that wrote the automation says of itself."""
    prompt: str | None = Field(default=None, description="The intent, for readers. It never runs.")
    enabled: bool = Field(default=True, description="If false, its triggers start no runs.")
    triggers: list[Trigger] = Field(
        default=[], max_length=50, description="What starts it. With none, it runs only when called."
    )
    instruction: str | None = Field(
        default=None, min_length=1, description="With `agent`, in place of handler.py: what that agent is asked."
    )
    agent: str | None = Field(default=None, validate_default=True, description="The agent whose turn a run is.")
    conversation: ConversationMode = Field(
        default="dedicated", description="One for all runs, one for each, or one for each value in the input."
    )
    budget: Budget | None = Field(
        default=None, description="A bound on the model calls of its runs and of all that they cause."
    )
    requires: Requires = Field(default_factory=Requires, description="The tools, secrets and model that it may use.")
    delivery: Delivery | None = Field(default=None, description="The channel that its results go to.")
    output_schema: Annotated[dict[str, Any], AfterValidator(check_unless_known)] | None = Field(
        default=None, description="A JSON Schema that a run's output must fit."
    )
    timeout: Duration = Field(
        default=timedelta(minutes=5), description="Active time for each attempt. Waiting does not count."
    )
    sandbox: Literal["trusted", "isolated"] = Field(
        default="trusted", description="`isolated` runs it in a function without rights over data."
    )
    retries: Retries | None = Field(default=None, description="How often a failed run is tried again.")
    concurrency: Concurrency | None = Field(default=None, description="How many runs may be unfinished at once.")
    throttle: Throttle | None = Field(default=None, description="How many runs may start in any period.")
    debounce: Debounce | None = Field(default=None, description="One run, with the last input, once it is quiet.")
    batch: Batch | None = Field(default=None, description="One run for several firings, with the list of inputs.")
    on_failure: str | None = Field(
        default=None, description="What runs after a failure: a handle, or the bare id of a sibling."
    )
    cancel_on: list[CancelRule] = Field(
        default=[], max_length=MAX_RULES, description="The events that cancel its unfinished runs."
    )
    limits: RunLimits = Field(default_factory=RunLimits, description="Bounds on what its runs may set up.")
    history: History = Field(default_factory=History, description="Which ended runs are kept.")

    @property
    def reply(self) -> ReplyPolicy | None:
        """Its webhook's."""
        return next((each.reply for each in self.triggers if isinstance(each, WebhookTrigger)), None)

    @field_validator("cancel_on")
    @classmethod
    def _one_input_to_compare(cls, rules: list[CancelRule], info: ValidationInfo) -> list[CancelRule]:
        if info.data.get("batch") and (same := next((rule.same for rule in rules if rule.same), None)):
            rule = '"same" compares one input, and a run of "batch" has a list of inputs.'
            raise BadValue("Same", same, rule, 'Take "same" or "batch" away.')
        return rules

    @field_validator("debounce", "batch")
    @classmethod
    def _nobody_awaits_a_reply(
        cls, gathering: Debounce | Batch | None, info: ValidationInfo
    ) -> Debounce | Batch | None:
        if gathering and any(isinstance(each, WebhookTrigger) and each.reply for each in info.data.get("triggers", ())):
            rule = 'A delivery that is held has no run to wait for, so its "reply" would never come.'
            raise BadValue("Period", gathering.period, rule, f'Take "reply" or "{info.field_name}" away.')
        return gathering

    @field_validator("agent")
    @classmethod
    def _instructed(cls, agent: str | None, info: ValidationInfo) -> str | None:
        if "instruction" in info.data and (info.data["instruction"] is None) != (agent is None):
            rule = '"instruction" and "agent" go together, in place of handler.py.'
            raise BadValue("Agent", agent, rule, "Give both, or neither.")
        return agent

    def keyed_part(self, input: Any) -> Any:
        """Where a run's `key`s are looked up. All the inputs of a batch agree on them."""
        return input[0] if self.batch and isinstance(input, list) and input else input

    @field_validator("throttle", "debounce", "batch")
    @classmethod
    def _fits_the_rest(cls, flow: Throttle | Debounce | Batch | None, info: ValidationInfo) -> object:
        earlier = info.data
        if flow and (concurrency := earlier.get("concurrency")) and concurrency.on_busy == "skip":
            rule = f'"{info.field_name}" makes work wait, and "onBusy": "skip" would drop it.'
            raise BadValue("Concurrency", "skip", rule, 'Use "onBusy": "queue".')
        if isinstance(flow, Debounce):
            flow.check_quiet_between(earlier.get("triggers", ()))
        if isinstance(flow, Batch):
            if earlier.get("debounce"):
                rule = '"debounce" keeps only the last input, and "batch" keeps them all.'
                raise BadValue("Batch", flow.size, rule, "Keep one of the two.")
            for field in ("concurrency", "throttle", "conversation"):
                flow.check_key(field, getattr(earlier.get(field), "key", None))
        return flow

    @field_validator("name")
    @classmethod
    def _named(cls, name: str) -> str:
        if not name.strip():
            raise BadValue("Name", name, "A name cannot be blank.", "Say in a few words what the automation does.")
        return name

    @field_validator("version", mode="before")
    @classmethod
    def _text_or_number(cls, version: object) -> object:
        if isinstance(version, bool | list | dict):
            raise BadValue("Version", version, "A version is text or a number.", 'Write it like "1.2.0".')
        return version

    @field_validator("timeout")
    @classmethod
    def _above_zero(cls, timeout: timedelta) -> timedelta:
        if not timeout:
            raise BadValue("Timeout", 0, "A timeout must be above zero.", "Lengthen it, or leave it out for 5m.")
        return timeout

    @field_validator("triggers")
    @classmethod
    def _one_webhook(cls, triggers: list[Trigger]) -> list[Trigger]:
        if (count := sum(isinstance(trigger, WebhookTrigger) for trigger in triggers)) > 1:
            rule = "An automation has one URL, so it takes at most one webhook trigger."
            raise BadValue("Webhook triggers", count, rule, 'To accept several secrets, list them in "secret".')
        return triggers


class Broken(NamedTuple):
    handle: Handle
    faults: list[Fault]
    manifest: Manifest | None = None
    """If the faults lie elsewhere."""
    webhook: WebhookTrigger | None = None
    """If that trigger can still be read, so that deliveries can be verified."""

    @property
    def summary(self) -> str:
        more = len(self.faults) - 1
        return f"{self.faults[0]} (and {more} more)" if more else str(self.faults[0])
