"""Automations, as the deployed files declare them. A broken one is listed, with its faults.

A draft is one that a model writes. The caller saves it; no route changes a project's files.
"""

from datetime import datetime
from typing import Any
from urllib.parse import quote

from pydantic import Field

from wakeful.catalog.automation import Automation
from wakeful.catalog.files.manifest import Broken
from wakeful.catalog.required_secrets import missing_secrets
from wakeful.catalog.triggers.webhook import WebhookTrigger
from wakeful.control.api.admitted import Admitted, reply_admitted
from wakeful.control.api.routing import Api, Body, Cursor, Limit, Response, handle_of, page_of
from wakeful.kernel.access.directory import scope_of
from wakeful.kernel.ledger.views import Page, View
from wakeful.kernel.operations import pauses
from wakeful.kernel.runs.windows import Window
from wakeful.names import Scope
from wakeful.routes import Route
from wakeful.substrate.identity.permissions import PROJECT
from wakeful.triggers.schedules import commands


class FaultView(View):
    file: str
    line: int | None
    field: str | None
    value: str | None
    rule: str
    remedy: str


class AutomationView(View):
    handle: str
    name: str | None = Field(default=None, description="Null if the automation is broken.")
    description: str | None = None
    enabled: bool = False
    paused: bool = Field(default=False, description="Whether what its triggers fire is being held.")
    held: int = Field(default=0, description="How much a pause or a broken file holds back.")
    triggers: list[dict[str, Any]] = Field(default=[], description="As in automation.json, with defaults.")
    next_at: str | None = Field(default=None, description="The next slot of any of its schedules that is not paused.")
    webhook_url: str | None = Field(default=None, description="A path alone, where the API's address is not known.")
    chat_urls: list[str] = Field(default=[], description="Where Slack or Discord reaches an agent.")
    app_has_ui: bool = Field(default=False, description="Whether its app has an index.html.")
    missing_secrets: list[str] = Field(default=[])
    faults: list[FaultView] = Field(default=[])


class PauseView(View):
    handle: str
    paused: bool
    held: int = Field(description="What the pause holds or, after a resume, what is now being released.")


class DraftRequest(Body):
    handle: str
    prompt: str
    model: str = Field(default="default", description="A name from wakeful.json.")


def add_routes(api: Api) -> None:
    @api.serves(Route.LIST_AUTOMATIONS, summary="List automations and declared agents, by handle")
    def list_automations(limit: Limit = 100, cursor: Cursor = None) -> Page[AutomationView]:
        known = api.kernel.catalog.runnable
        handles = sorted(each for each in known if each > (cursor or "") and api.may("r", scope_of(each)))
        return page_of((_view(api, known[handle]) for handle in handles), limit, lambda view: view.handle)

    @api.serves(Route.GET_AUTOMATION, summary="Show an automation")
    def get_automation(app: str, id: str) -> AutomationView:
        catalog, handle = api.kernel.catalog, handle_of(app, id)
        api.need("r", scope_of(handle))
        if automation := catalog.get(handle):
            return _view(api, automation)
        raise catalog.not_found(handle)

    def may_pause(app: str, id: str) -> None:
        api.need("w", scope_of(handle_of(app, id)))

    @api.serves(Route.PAUSE_AUTOMATION, needs=may_pause, summary="Hold what an automation's triggers fire")
    def pause_automation(app: str, id: str) -> PauseView:
        return set_paused(handle_of(app, id), paused=True)

    @api.serves(Route.RESUME_AUTOMATION, needs=may_pause, summary="Release what a pause has held, in order")
    def resume_automation(app: str, id: str) -> PauseView:
        return set_paused(handle_of(app, id), paused=False)

    def set_paused(handle: str, *, paused: bool) -> PauseView:
        return PauseView.of(pauses.set_paused(api.kernel, handle, paused=paused, by=api.agent), paused=paused)

    @api.serves(Route.CREATE_DRAFT, summary="Have a model write an automation, as a run", status_code=202)
    def create_draft(body: DraftRequest) -> Response[Admitted]:
        from wakeful.agents import drafting  # with the agent's loop, which `wakeful list` does without

        for right in "rw":  # the model is told what the project has, and spends its money
            api.need(right, PROJECT)
        admission = drafting.start(api.kernel, api.agent, body.handle, body.prompt, body.model)
        return reply_admitted(api.kernel.store, admission)


def webhook_url(api: Api, automation: Automation) -> str | None:
    listens = any(isinstance(trigger, WebhookTrigger) for trigger in automation.manifest.triggers)
    return f"{api.base_url or ''}/webhooks/{quote(automation.handle)}" if listens else None


def chat_urls(api: Api, handle: str) -> list[str]:
    settings = api.kernel.catalog.settings
    heard_in = (name for name, inbound in settings.inbound.items() if inbound.handle == handle)
    channels = (name for name in heard_in if not settings.channels[name].is_mail)
    return [f"{api.base_url or ''}/webhooks/{Scope.of('channel', quote(name))}" for name in channels]


def _view(api: Api, automation: Automation | Broken) -> AutomationView:
    handle = automation.handle
    app = api.kernel.catalog.app(handle.app)
    has_ui = app is not None and app.has_ui
    window = next(iter(api.kernel.store.readable(Window, [Window.key_of(handle)])), None)
    paused, held = (bool(window.paused_by), window.held) if window else (False, 0)
    if isinstance(automation, Broken):
        faults = list(map(FaultView.of, automation.faults))
        return AutomationView(handle=handle, paused=paused, held=held, app_has_ui=has_ui, faults=faults)
    manifest = automation.manifest
    lacking = missing_secrets(api.kernel.catalog, api.kernel.secrets, automation)
    schedules = map(commands.view, commands.of_handle(api.kernel.store, handle))
    return AutomationView(
        handle=handle,
        name=manifest.name,
        description=manifest.description,
        enabled=manifest.enabled,
        paused=paused,
        held=held,
        triggers=[trigger.model_dump(mode="json") for trigger in manifest.triggers],
        next_at=min((each.next_at for each in schedules if each.next_at), key=datetime.fromisoformat, default=None),
        webhook_url=webhook_url(api, automation),
        chat_urls=chat_urls(api, handle),
        app_has_ui=has_ui,
        missing_secrets=list(dict.fromkeys(need.secret for need in lacking)),
    )
