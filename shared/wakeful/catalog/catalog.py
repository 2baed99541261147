"""A project's automations. The directory is the automation: nothing is registered."""

from __future__ import annotations

import hashlib
import os
import unicodedata
from collections.abc import Iterator
from functools import cached_property, reduce
from pathlib import Path
from typing import TYPE_CHECKING

from wakeful.catalog.automation import Automation, built_in, instructed, turn_of
from wakeful.catalog.faults import Fault, shown
from wakeful.catalog.files.machines import isolation_faults
from wakeful.catalog.files.manifest import Broken, Manifest
from wakeful.catalog.files.settings import Settings
from wakeful.catalog.matching import canonical, lookup
from wakeful.catalog.reading import layout
from wakeful.catalog.reading.documents import Document, UnreadableFile, read_document
from wakeful.catalog.reading.handlers import aws_warnings, handler_faults, replay_warnings, syntax_faults
from wakeful.catalog.reading.imports import Imports
from wakeful.catalog.reading.layout import HANDLER, MANIFEST, SETTINGS, folder_of
from wakeful.catalog.reading.merging import merged
from wakeful.catalog.reading.schemas import Schema, misspelt_keywords
from wakeful.catalog.reading.validation import agent_faults, channel_faults, model_faults, validate
from wakeful.catalog.triggers import KINDS
from wakeful.catalog.triggers.kind import Listening
from wakeful.catalog.triggers.webhook import WebhookTrigger
from wakeful.errors import NotFound, Refused, did_you_mean
from wakeful.names import Handle
from wakeful.substrate.identity.permissions import DEFAULT_WORKSPACE

if TYPE_CHECKING:  # and otherwise on first use, since a webhook's sender waits for ingress's imports
    from wakeful.catalog.files.agents import Agent
    from wakeful.catalog.files.apps import App


class Catalog:
    """A snapshot. Each file is read when it is first needed, and one automation can be read without the others."""

    def __init__(self, root: Path, stack: str | None = layout.LOCAL) -> None:
        """`stack` says whose settings are merged over wakeful.json."""
        if not os.path.isdir(root):  # noqa: PTH112  (Path.is_dir raises on a name that is too long)
            raise Refused(f"The project {shown(str(root), 300)} is not a directory. Name one with --project.")
        self.root, self.stack = root.absolute(), stack
        self._read: dict[str, Automation | Broken] = {}
        self._apps: dict[str, App] = {}
        self._agents: dict[str, Agent | Broken] = {}
        self._listings: dict[Path, dict[str, Path]] = {}
        self._unlisted: list[Fault] = []
        self._imports = Imports(self.root)

    @property
    def settings(self) -> Settings:
        """The defaults, if wakeful.json is absent or broken."""
        return self._settings[0] or Settings()

    @property
    def settings_faults(self) -> list[Fault]:
        return self._settings[1]

    @cached_property
    def settings_files(self) -> list[str]:
        """Those that are there, each merged over the one before."""
        files = (SETTINGS, layout.settings_of(self.stack)) if self.stack else (SETTINGS,)
        return [file for file in files if file in self._entries(self.root)]

    @cached_property
    def real_root(self) -> Path:
        return self.root.resolve()

    def get(self, handle: str) -> Automation | Broken | None:
        """Any text is safe here."""
        handle = Handle(unicodedata.normalize("NFC", handle))
        if handle.is_agent:
            agent = self.agent(handle)
            return agent if agent is None or isinstance(agent, Broken) else turn_of(agent, self.root)
        if not handle.is_automation:
            return built_in(handle, self.root, None if self.settings_faults else self.settings)
        if handle not in self._read and (directory := self._directory(handle)):
            self._read[handle] = self._load(handle, directory)
        return self._read.get(handle)

    def not_found(self, handle: str) -> NotFound:
        hint = did_you_mean(handle, self.runnable) or " See `wakeful list`."
        return NotFound(f"The project has no automation {handle!r:.140}.{hint}")

    def app(self, name: str) -> App | None:
        """Any text is safe here."""
        name = unicodedata.normalize("NFC", name)
        folder = self._entries(self.root / "apps").get(name)
        if name not in self._apps and folder and self._entries(folder):
            from wakeful.catalog.files.apps import load_app

            self._apps[name] = load_app(name, folder, self._entries)
        return self._apps.get(name)

    def agent(self, name: str) -> Agent | Broken | None:
        """By its name or its handle. Any text is safe here."""
        name = Handle(unicodedata.normalize("NFC", name)).short
        if name not in self._agents and name in self._agent_folders:
            from wakeful.catalog.files.agents import load_agent

            settings = None if self.settings_faults else self.settings
            self._agents[name] = load_agent(self.root, name, self._entries(self._agent_folders[name]), settings)
        return self._agents.get(name)

    @cached_property
    def agents(self) -> dict[str, Agent]:
        found = map(self.agent, self._agent_folders)
        return {each.name: each for each in found if each and not isinstance(each, Broken)}

    @cached_property
    def broken_agents(self) -> dict[str, Broken]:
        return {each.handle: each for each in map(self.agent, self._agent_folders) if isinstance(each, Broken)}

    @cached_property
    def apps(self) -> dict[str, App]:
        return {app.id: app for app in map(self.app, self._entries(self.root / "apps")) if app}

    @cached_property
    def automations(self) -> dict[str, Automation]:
        return {each.handle: each for each in map(self.get, self._handles) if isinstance(each, Automation)}

    @cached_property
    def broken(self) -> dict[str, Broken]:
        return {each.handle: each for each in map(self.get, self._handles) if isinstance(each, Broken)}

    @cached_property
    def runnable(self) -> dict[str, Automation | Broken]:
        """All that the files give a handle, broken or not: automations and agents."""
        turns: dict[str, Automation] = {agent.handle: turn_of(agent, self.root) for agent in self.agents.values()}
        return {**self.automations, **self.broken, **turns, **self.broken_agents}

    def schemas(self) -> Iterator[tuple[Schema, str, str]]:
        """The JSON Schemas in those of its files that are sound, each with its file and field."""
        for automation in self.automations.values():
            if (schema := automation.manifest.output_schema) is not None:
                yield schema, f"{folder_of(automation.handle)}/{MANIFEST}", "outputSchema"
        for app in self.apps.values():
            for field, operations in (("queries", app.manifest.queries), ("actions", app.manifest.actions)):
                for index, operation in enumerate(operations):
                    yield operation.input_schema, f"apps/{app.id}/{layout.APP}", f"{field}[{index}].inputSchema"

    @cached_property
    def faults(self) -> list[Fault]:
        parts: list[App | Broken] = [*self.apps.values(), *self.broken.values(), *self.broken_agents.values()]
        of_parts = [fault for each in parts for fault in each.faults]
        of_parts += [
            each for file in layout.library_modules(self.root) for each in syntax_faults(self.root / file, file)
        ]
        of_parts += self.settings.hooks.faults(self.runnable)
        return list(dict.fromkeys([*self.settings_faults, *self._unlisted, *layout.unread_files(self.root), *of_parts]))

    @cached_property
    def warnings(self) -> list[Fault]:
        of_parts = (each for handle in self._handles for each in (*self._warnings(handle), *self.barred_hooks(handle)))
        of_agents = dict.fromkeys(each for agent in self.agents.values() for each in agent.warnings())
        of_schemas = (each for declared in self.schemas() for each in misspelt_keywords(*declared))
        return [*self.settings.warnings(), *of_parts, *of_agents, *of_schemas]

    def barred_hooks(self, handle: str) -> list[Fault]:
        """Its hook triggers that `hooks.allow` does not list."""
        automation = self.get(handle)
        if self.settings_faults or not isinstance(automation, Automation):
            return []
        return list(self.settings.hooks.warnings(handle, automation.manifest.triggers))

    @cached_property
    def digest(self) -> str:
        """A hash of what the manifests and settings mean, and of what is broken. Handlers' code is no part of it."""
        declared = {
            "settings": None if self.settings_faults else self.settings.model_dump(mode="json"),
            "automations": {handle: each.manifest.model_dump(mode="json") for handle, each in self.automations.items()},
            "agents": {name: each.declared.model_dump(mode="json") for name, each in self.agents.items()},
            "checklists": {name: each.checklist for name, each in self.agents.items()},
            # Not the rules: Python's own wording of a syntax error varies with its version.
            "broken": {
                handle: [(fault.file, fault.field, fault.value) for fault in each.faults]
                for handle, each in (self.broken | self.broken_agents).items()
            },
        }
        return hashlib.sha256(canonical(declared).encode()).hexdigest()

    def listening_for(self, event_name: str) -> list[Automation]:
        """Those with a trigger or a `cancelOn` that listens for that name, whether enabled or not."""
        return list(self._listeners.get(event_name, {}).values())

    @cached_property
    def _listeners(self) -> dict[str, dict[str, Automation]]:
        listeners: dict[str, dict[str, Automation]] = {}
        for handle, automation in self.automations.items():
            for trigger in automation.manifest.triggers:
                if isinstance(trigger, Listening):
                    listeners.setdefault(trigger.event_name, {})[handle] = automation
            for rule in automation.manifest.cancel_on:
                listeners.setdefault(rule.event, {})[handle] = automation
        return listeners

    @cached_property
    def _settings(self) -> tuple[Settings | None, list[Fault]]:
        if not self.settings_files:
            return Settings(), []
        try:
            documents = [read_document(self.root / file, file) for file in self.settings_files]
        except UnreadableFile as error:
            return None, [error.fault]
        document = reduce(merged, documents)
        settings, faults = validate(Settings, document)
        faults.extend(fault for each in documents for fault in isolation_faults(each))
        channels = lookup(document.data, "channels")
        for field in ("approvals", "alerts"):
            faults.extend(channel_faults(document, (field, "channel"), channels if isinstance(channels, dict) else ()))
        for name in channels if isinstance(channels, dict) else ():
            faults.extend(agent_faults(document, ("channels", name, "inbound", "agent"), self._agent_folders))
        models = settings.models if settings else {}
        for name, model in models.items():
            for index in range(len(model.fallback)):
                faults.extend(model_faults(document, ("models", name, "fallback", index), models))
        return settings, faults

    @cached_property
    def _handles(self) -> list[Handle]:
        apps = self._entries(self.root / "apps")
        handles = (Handle.of_automation(app, id) for app in apps for id in self._entries(apps[app] / "automations"))
        return sorted(filter(self._directory, handles))

    @cached_property
    def _agent_folders(self) -> dict[str, Path]:
        return {name: path for name, path in self._entries(self.root / "agents").items() if self._entries(path)}

    def _entries(self, folder: Path) -> dict[str, Path]:
        if folder not in self._listings:
            try:
                self._listings[folder] = layout.entries(folder)
            except OSError as error:
                self._listings[folder] = {}
                file, rule = folder.relative_to(self.root).as_posix(), f"It cannot be listed: {error.strerror}."
                self._unlisted.append(Fault(file, rule=rule, remedy="Check its permissions."))
        return self._listings[folder]

    def _directory(self, handle: Handle) -> Path | None:
        app_folder = self._entries(self.root / "apps").get(handle.app) if handle.is_automation else None
        directory = self._entries(app_folder / "automations").get(handle.name) if app_folder else None
        return directory if directory and self._entries(directory).keys() & {MANIFEST, HANDLER} else None

    def _load(self, handle: Handle, directory: Path) -> Automation | Broken:
        file, manifest, document, is_turn = f"{folder_of(handle)}/{MANIFEST}", None, None, False
        try:
            if MANIFEST not in self._entries(directory):
                raise UnreadableFile(file, "This file is missing.", 'Create it: {"name": "..."} is enough.')
            document = read_document(directory / MANIFEST, file)
            manifest, faults = self._manifest(handle, document)
            is_turn = isinstance(document.data, dict) and bool(document.data.keys() & {"instruction", "agent"})
        except UnreadableFile as error:
            faults = [error.fault]
        of_handler = self._handler_faults(handle, directory, is_turn=is_turn)
        faults = [*layout.id_faults(handle.app, handle.name), *faults, *of_handler]

        def broken(faults: list[Fault]) -> Broken:
            return Broken(handle, faults, manifest, _webhook_in(document) if document else None)

        if document is None or manifest is None or faults:
            return broken(faults)
        if manifest.agent is None:
            return Automation(handle, directory, manifest)
        agent = self.agent(manifest.agent)
        if agent is None or isinstance(agent, Broken):
            return broken(agent.faults if agent else [])
        if DEFAULT_WORKSPACE not in agent.declared.workspaces:
            rule = "Automations run in the default workspace, and this agent is not in it."
            fault = document.fault(("agent",), shown(manifest.agent), rule, 'Add "default" to its "workspaces".')
            return broken([fault])
        return instructed(handle, directory, manifest, agent)

    def _manifest(self, handle: Handle, document: Document) -> tuple[Manifest | None, list[Fault]]:
        manifest, faults = validate(Manifest, document)
        faults.extend(agent_faults(document, ("agent",), self._agent_folders))
        faults.extend(self._on_failure_faults(handle, document))
        if self.settings_faults:
            for index, trigger in enumerate(manifest.triggers if manifest else ()):
                faults.extend(trigger.faults_without_settings(document, ("triggers", index)))
        else:
            faults.extend(channel_faults(document, ("delivery", "channel"), self.settings.channels))
            faults.extend(model_faults(document, ("requires", "model"), self.settings.models))
            for kind in KINDS.named_in(lookup(document.data, "triggers")):
                faults.extend(kind.reference_faults(document, self.settings.location.places))
        return manifest, faults

    def _on_failure_faults(self, handle: Handle, document: Document) -> Iterator[Fault]:
        name = lookup(document.data, "onFailure")
        if isinstance(name, str) and not self._directory(target := layout.resolve_handle(name, handle)):
            others = (each for each in self._handles if each != handle)
            remedy = did_you_mean(target, others).strip() or "Use a handle, APP/ID, or the id of a sibling."
            yield document.fault(("onFailure",), shown(name), f"There is no automation {shown(target)}.", remedy)

    def _handler_faults(self, handle: Handle, directory: Path, *, is_turn: bool) -> list[Fault]:
        file = f"{folder_of(handle)}/{HANDLER}"
        if is_turn:
            rule = '"instruction" and "agent" take the place of this file, so it would never run.'
            unused = Fault(file, rule=rule, remedy="Remove it or them. A handler asks a model with ctx.agent.")
            return [unused] if HANDLER in self._entries(directory) else []
        if HANDLER not in self._entries(directory):
            return [Fault(file, rule="This file is missing.", remedy="Create it, with `def handler(ctx):` in it.")]
        return handler_faults(directory / HANDLER, file) or self._imports.faults(directory / HANDLER)

    def _warnings(self, handle: Handle) -> list[Fault]:
        directory = self._directory(handle)
        file = f"{folder_of(handle)}/{HANDLER}"
        of_handler = replay_warnings(directory / HANDLER, file) if directory else []
        requires = self.automations[handle].manifest.requires if handle in self.automations else None
        if directory and requires and not (requires.aws or requires.secrets):  # its secrets may be keys to AWS
            of_handler += aws_warnings(directory / HANDLER, file)
        return [*of_handler, *self._idle_gathering(handle)]

    def _idle_gathering(self, handle: Handle) -> Iterator[Fault]:
        """Whoever starts such an automation from a web app expects its runs to be gathered, and none is."""
        manifest = self.automations[handle].manifest if handle in self.automations else None
        if manifest is None or manifest.triggers or not (manifest.debounce or manifest.batch):
            return
        on_failure = ((each.manifest.on_failure, each.handle) for each in self.automations.values())
        fired = [layout.resolve_handle(name, beside) for name, beside in on_failure if name]
        if handle not in (*fired, *(entry.run for entry in self.settings.hooks.allow)):
            rule = "It gathers what triggers fire, and there is none. A run that is started directly passes it."
            remedy = "Add an event trigger, and emit that event."
            yield Fault(
                f"{folder_of(handle)}/{MANIFEST}", "batch" if manifest.batch else "debounce", None, rule, remedy
            )


def _webhook_in(manifest: Document) -> WebhookTrigger | None:
    """Its webhook trigger, if that is sound by itself, whatever else is not."""
    triggers = lookup(manifest.data, "triggers")
    for each in triggers if isinstance(triggers, list) else ():
        alone, _ = validate(Manifest, Document(manifest.file, {"name": "alone", "triggers": [each]}, {(): 1}))
        if alone and isinstance(trigger := alone.triggers[0], WebhookTrigger):
            return trigger
    return None
