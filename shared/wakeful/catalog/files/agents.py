"""agent.json, with the Markdown files and skills beside it."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, field_validator, model_validator

from wakeful.catalog.faults import BadValue, Fault, shown
from wakeful.catalog.files.manifest import Broken, Delivery
from wakeful.catalog.files.settings import Settings
from wakeful.catalog.files.skills import READER, Skill, skills_in
from wakeful.catalog.files.spending import Budget, ModelReference
from wakeful.catalog.reading.declared import NAME, Declared, DeclaredFile, Duration, Name, ZoneName
from wakeful.catalog.reading.documents import Document, UnreadableFile, read_document, read_text
from wakeful.catalog.reading.layout import AGENT, CHECKLIST, SKILL, SKILLS
from wakeful.catalog.reading.validation import channel_faults, model_faults, validate
from wakeful.catalog.time.cron_fields import read_weekdays
from wakeful.catalog.time.times import zone
from wakeful.errors import Refused, did_you_mean
from wakeful.names import Handle
from wakeful.substrate.identity.permissions import checked_rights, checked_scope

CALLS_WITH_A_MACHINE = 50  # in a turn, by default: reading, editing and testing take one each
DEFAULT_TOKENS_PER_DAY = 1_000_000
LONGEST_NOTE = 20_000  # characters, of each Markdown file
MAX_MODEL_CALLS = 200  # that a turn may be allowed

_COMMENT = re.compile(r"<!--(?s:.*?)(?:-->|\Z)|^\[(?://|comment|_)\]: *(?:#|<>).*$", re.MULTILINE)
# It begins with a key, which tells it from tasks between two rules.
_FRONT_MATTER = re.compile(
    r"\A(---|\+\+\+)[ \t]*\n(?:[ \t]*(?:#.*)?\n)*+[\w\"'-]+ *[:=].*\n(?:.*\n)*?(?:\1|\.\.\.)[ \t]*$", re.MULTILINE
)
_HEADING = re.compile(r"^[ \t]*#+(?:[ \t].*)?$|^[ \t]*[^-*+\s].*\n[ \t]*(?:={3,}|-{3,})[ \t]*$", re.MULTILINE)
_MARKUP = re.compile(  # bullets, boxes, rules, fences, empty tables and blanks
    r"(?:[-*+_>=|:•\s\u200b\ufeff]|[0-9]{1,9}[.)]|\[[ xX]?\]|(?:`{3,}|~{3,})\w*|<[bh]r ?/?>|&nbsp;)*+"
)


def _time_of_day(text: str) -> str:
    if not re.fullmatch("(?:[01]?[0-9]|2[0-3]):[0-5][0-9]|24:00", text):
        raise BadValue("Time", text, "A time of day is from 00:00 to 24:00.", 'Write it like "09:00".')
    return text.zfill(5)


TimeOfDay = Annotated[str, AfterValidator(_time_of_day)]


class ActiveHours(Declared):
    """From `start` until just before `end`. A span over midnight belongs to the day on which it starts."""

    days: str = "*"
    start: TimeOfDay = Field(default="00:00", alias="from")
    end: TimeOfDay = Field(default="24:00", alias="to")
    tz: ZoneName | None = None
    """None means the project's."""

    @field_validator("days")
    @classmethod
    def _weekdays(cls, days: str) -> str:
        read_weekdays(days)
        return days

    @model_validator(mode="after")
    def _not_empty(self) -> Self:
        if self.start in (self.end, "24:00"):
            rule = f"There is no time from {self.start} to {self.end}."
            raise BadValue("Active hours", self.start, rule, 'For the whole day, leave out "from" and "to".')
        return self

    def cover(self, at: datetime, project_zone: str) -> bool:
        local, days = at.astimezone(zone(self.tz or project_zone)), read_weekdays(self.days)
        today, clock = local.isoweekday() % 7, f"{local:%H:%M}"
        if self.start < self.end:
            return today in days and self.start <= clock < self.end
        return (today in days and clock >= self.start) or ((today - 1) % 7 in days and clock < self.end)


class Heartbeat(Declared):
    enabled: bool = True
    every: Duration = timedelta(minutes=30)
    active_hours: ActiveHours | None = None

    @field_validator("every")
    @classmethod
    def _whole_seconds(cls, every: timedelta) -> timedelta:
        if not every or every.microseconds:
            rule = "An interval is a whole number of seconds, at least 1."
            raise BadValue("Interval", every, rule, 'Round it up. To have no heartbeat, write "enabled": false.')
        return every


def asks_for_something(checklist: str) -> bool:
    """Whether it holds more than front matter, headings, comments and empty bullets."""
    return not _MARKUP.fullmatch(_HEADING.sub("", _FRONT_MATTER.sub("", without_comments(checklist))))


def without_comments(markdown: str) -> str:
    return _COMMENT.sub("", markdown).strip()


class Activation(Declared):
    """When it answers in a conversation with other agents."""

    mode: Literal["mention", "always", "ambient"] = "mention"
    cooldown: Duration = timedelta(seconds=30)


class Limits(Declared):
    model_calls_per_turn: int = Field(default=10, ge=1, le=MAX_MODEL_CALLS)
    schedules: int = Field(default=25, ge=0, le=1000)
    shortest_interval: Duration = timedelta(minutes=5)
    context_messages: int = Field(default=50, ge=0, le=500)


def _rights(rights: str) -> str:
    try:
        return checked_rights(rights)
    except Refused:
        raise BadValue("Rights", rights, "Rights are any of r, w and x, or none.", 'Write them like "rx".') from None


def _scoped(permissions: dict[str, str]) -> dict[str, str]:
    try:
        return {checked_scope(scope): rights for scope, rights in permissions.items()}
    except Refused as refusal:
        raise BadValue("Scopes", list(permissions), str(refusal), "Mend it.") from None


Rights = Annotated[str, AfterValidator(_rights)]


class AgentFile(DeclaredFile):
    description: str | None = None
    instructions: str = Field(default="", description="What each of its turns is told first.")
    model: ModelReference = Field(default="default", description="A name from wakeful.json, or PROVIDER/MODEL.")
    tools: list[str] = Field(default=[], description="Names or globs. It may use no others.")
    skills: list[str] = Field(default=[], description="Folders of the project's skills/, beside its own.")
    workspaces: list[Name] = Field(
        default_factory=lambda: ["default"], min_length=1, max_length=20, description="It has a heartbeat in each."
    )
    heartbeat: Heartbeat = Field(default_factory=Heartbeat, description="When it wakes to go through HEARTBEAT.md.")
    delivery: Delivery | None = Field(
        default=None, description="The channel that its heartbeats' and tasks' results go to."
    )
    activation: Activation = Field(default_factory=Activation, description="When it answers among other agents.")
    budget: Budget = Field(default_factory=Budget, description="Without `tokensPerDay`, that is a million.")
    limits: Limits = Field(default_factory=Limits, description="Bounds on a turn, and on the schedules that it makes.")
    permissions: Annotated[dict[str, Rights], AfterValidator(_scoped)] = Field(
        default_factory=dict, description='Scopes and rights, as in {"app:hydrate": "r"}.'
    )

    @property
    def bounded_budget(self) -> Budget:
        """No agent is without a bound."""
        if self.budget.tokens_per_day is not None:
            return self.budget
        return self.budget.model_copy(update={"tokens_per_day": DEFAULT_TOKENS_PER_DAY})


@dataclass(frozen=True)
class Agent:
    name: str
    declared: AgentFile
    checklist: str  # HEARTBEAT.md
    note_files: Mapping[str, Path] = field(default_factory=dict)  # its other Markdown files, by name
    skills: Mapping[str, Skill] = field(default_factory=dict)
    has_machine: bool = False

    @property
    def handle(self) -> Handle:
        return Handle.of("agent", self.name)

    @property
    def implied_tools(self) -> list[str]:
        return [READER] if self.skills else []

    @property
    def tools(self) -> list[str]:
        return [*self.declared.tools, *self.implied_tools]

    @cached_property
    def usable_skills(self) -> dict[str, Skill]:
        return {name: skill for name, skill in self.skills.items() if SKILL in skill.files}

    @cached_property
    def notes(self) -> dict[str, str]:
        """Those that can be read, and are not blank."""
        texts = {}
        for name in self.note_files:
            with suppress(UnreadableFile):
                texts[name] = self._note(name)
        return {name: text for name, text in texts.items() if text}

    def warnings(self) -> Iterator[Fault]:
        """The agent goes on without what they name."""
        for name in self.note_files:
            try:
                if (length := len(self._note(name))) > LONGEST_NOTE:
                    rule = f"It has {length:,} characters, and the model is shown the first {LONGEST_NOTE:,}."
                    yield Fault(f"agents/{self.name}/{name}", rule=rule, remedy="Shorten it, or make it a skill.")
            except UnreadableFile as error:
                yield error.fault
        for skill in self.skills.values():
            yield from skill.warnings()

    def _note(self, name: str) -> str:
        return without_comments(read_text(self.note_files[name], f"agents/{self.name}/{name}"))


def load_agent(root: Path, name: str, files: Mapping[str, Path], settings: Settings | None) -> Agent | Broken:
    """`settings` is None if they are broken, and then names in them are not checked."""
    folder, declared, checklist, faults = f"agents/{name}", None, "", []
    skills: dict[str, Skill] = {}
    if not re.fullmatch(NAME, name) or name == "owner":
        rule = "An agent's name has up to 64 letters, digits, '.', '_' and '-', and is not 'owner'."
        faults.append(Fault(folder, "name", shown(name), rule, "Rename the folder."))
    try:
        if AGENT not in files:
            raise UnreadableFile(f"{folder}/{AGENT}", "This file is missing.", "Create it: {} is enough.")
        document = read_document(files[AGENT], f"{folder}/{AGENT}")
        declared, found = validate(AgentFile, document)
        faults.extend(found)
        if settings:
            faults.extend(channel_faults(document, ("delivery", "channel"), settings.channels))
            faults.extend(model_faults(document, ("model",), settings.models))
        if declared and declared.skills:
            shared = skills_in(root / SKILLS, SKILLS)
            faults.extend(_unknown_skills(document, declared.skills, shared))
            skills = {each: shared[each] for each in declared.skills if each in shared}
        if CHECKLIST in files:
            checklist = read_text(files[CHECKLIST], f"{folder}/{CHECKLIST}")
    except UnreadableFile as error:
        faults.append(error.fault)
    if faults or not declared:
        return Broken(Handle.of("agent", name), faults)
    skills |= skills_in(files[SKILLS], f"{folder}/{SKILLS}") if SKILLS in files else {}
    notes = {file: path for file, path in files.items() if file.lower().endswith(".md")}
    notes = {file: path for file, path in notes.items() if file.lower() != CHECKLIST.lower()}
    has_machine = bool(settings and settings.machines) and any(fnmatchcase("machine_exec", g) for g in declared.tools)
    if has_machine and "model_calls_per_turn" not in declared.limits.model_fields_set:
        limits = declared.limits.model_copy(update={"model_calls_per_turn": CALLS_WITH_A_MACHINE})
        declared = declared.model_copy(update={"limits": limits})
    return Agent(name, declared, checklist, notes, skills, has_machine)


def _unknown_skills(document: Document, names: list[str], known: Mapping[str, Skill]) -> Iterator[Fault]:
    for index, name in enumerate(names):
        if name not in known:
            remedy = did_you_mean(name, known).strip() or "Create it. The agent's own skills need no listing."
            yield document.fault(("skills", index), shown(name), f"The project's {SKILLS}/ has no such folder.", remedy)
