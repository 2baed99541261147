"""wakeful.json."""

from collections.abc import Iterator
from datetime import timedelta
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from wakeful.catalog.channels import Channel
from wakeful.catalog.channels.service import ChatChannel, Inbound
from wakeful.catalog.faults import BadValue, Fault
from wakeful.catalog.files.machines import DeclaredMachine
from wakeful.catalog.files.oauth import OAuth
from wakeful.catalog.files.spending import Budget, Model
from wakeful.catalog.files.telemetry import Telemetry
from wakeful.catalog.reading.declared import (
    Declared,
    DeclaredFile,
    Duration,
    HeaderName,
    Match,
    Name,
    SecretName,
    Url,
    ZoneName,
)
from wakeful.catalog.reading.layout import SETTINGS
from wakeful.catalog.triggers.hooks import Hooks
from wakeful.catalog.triggers.location import LocationSettings

Decision = Literal["allow", "ask", "deny"]

_TRUSTED = "No stranger can write what it returns, so its results taint no run."


class Authenticated(Declared):
    secret: SecretName | None = None
    oauth: OAuth | None = Field(default=None, description="In place of a secret. See `wakeful connections login`.")

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if self.secret and self.oauth:
            raise BadValue(
                "OAuth", None, 'It has both "secret" and "oauth".', 'A client\'s secret goes inside "oauth".'
            )
        return self

    @property
    def secret_name(self) -> str | None:
        return self.oauth.secret if self.oauth else self.secret


class Connection(Authenticated):
    base_url: Url
    header: HeaderName | None = None
    """Where the secret goes, as it is. None means `Authorization: Bearer`."""
    idempotency_header: HeaderName | None = None
    trusted: bool = Field(default=False, description=_TRUSTED)

    @model_validator(mode="after")
    def _names_its_provider(self) -> Self:
        if self.oauth and not self.oauth.token_url:
            rule = "Only an MCP server can say where to sign in."
            raise BadValue("OAuth", None, rule, 'Give "oauth" an "authorizeUrl", a "tokenUrl" and a "clientId".')
        return self


class McpServer(Authenticated):
    url: Url
    read_only: list[str] = Field(default=[])
    trusted: bool = Field(default=False, description=_TRUSTED)


class PolicyDefault(Declared):
    read: Decision = "allow"
    write: Decision = "ask"


class Rule(Declared):
    tool: str = "*"
    by: str = "*"
    args: Match = Field(default_factory=dict)
    effect: Literal["read", "write"] | None = None
    tainted: bool | None = Field(default=None, description="Whether the run has read what a stranger could write.")
    decision: Decision


class Policy(Declared):
    default: PolicyDefault = Field(default_factory=PolicyDefault)
    rules: list[Rule] = Field(default=[])


class Approvals(Declared):
    channel: str | None = None
    expires: Duration = Field(default=timedelta(hours=24), gt=timedelta(), le=timedelta(days=366))


class Alerts(Declared):
    channel: str


class Settings(DeclaredFile):
    timezone: ZoneName = Field(default="UTC", description="An IANA name. Schedules and budgets' days go by it.")
    config: dict[str, Any] = Field(
        default_factory=dict, description="Your own values, which handlers read as ctx.config."
    )
    models: dict[Name, Model] = Field(
        default_factory=dict, description="By name. `default` serves whatever names none."
    )
    budget: Budget | None = Field(default=None, description="A bound on all of the project's model calls.")
    connections: dict[Name, Connection] = Field(
        default_factory=dict, description="Base URLs for http_request, each with its credential."
    )
    channels: dict[Name, Channel] = Field(default_factory=dict, description="Where messages can go.")
    mcp_servers: dict[Name, McpServer] = Field(
        default_factory=dict, description="Each one's tools are named SERVER__TOOL."
    )
    machines: dict[Name, DeclaredMachine] = Field(
        default_factory=dict, description="Sandboxes with files and a shell, for the machine_* tools."
    )
    policy: Policy = Field(
        default_factory=Policy, description="Which tool calls are allowed, denied or put to a person."
    )
    approvals: Approvals = Field(default_factory=Approvals, description="Where a person is asked, and for how long.")
    alerts: Alerts | None = Field(default=None, description="Where failures are reported.")
    telemetry: Telemetry | None = Field(default=None, description="Where runs' traces are sent.")
    hooks: Hooks = Field(default_factory=Hooks, description="The only hooks that may fire.")
    location: LocationSettings = Field(default_factory=LocationSettings, description="Places, for location triggers.")

    @model_validator(mode="after")
    def _one_sign_in_for_a_name(self) -> Self:
        for name, server in self.mcp_servers.items():
            if server.oauth and name in self.connections and self.connections[name].oauth:
                rule = f'A connection and an MCP server are both named {name!r}, and both have "oauth".'
                raise BadValue("Name", name, rule, "Rename one.")
        return self

    @property
    def with_oauth(self) -> dict[str, tuple[str, OAuth]]:
        """The connections and MCP servers that a person signs in to, by name, each with its URL."""
        connections = {name: (each.base_url, each.oauth) for name, each in self.connections.items() if each.oauth}
        return connections | {name: (each.url, each.oauth) for name, each in self.mcp_servers.items() if each.oauth}

    @property
    def named_timezone(self) -> str | None:
        """None if it is UTC only by default, which does not say by whose clock "09:00" is meant."""
        return self.timezone if "timezone" in self.model_fields_set else None

    @property
    def inbound(self) -> dict[str, Inbound]:
        """By the channel's name."""
        channels = self.channels.items()
        return {name: each.inbound for name, each in channels if isinstance(each, ChatChannel) and each.inbound}

    def warnings(self) -> Iterator[Fault]:
        for name, inbound in self.inbound.items():
            if inbound.allow is None:
                rule = f"Anyone who can write there speaks to {inbound.agent}, with its memories and tools."
                yield Fault(SETTINGS, f"channels.{name}.inbound", rule=rule, remedy='List who may in "allow".')

    def model(self, name_or_id: str) -> Model | None:
        return Model(id=name_or_id) if "/" in name_or_id else self.models.get(name_or_id)
