"""A webhook without its sender, to try a `webhook` trigger. It is signed here, so that no secret leaves."""

import json
import uuid
from typing import Any

from pydantic import Field

from wakeful.catalog.schemes import scheme_named
from wakeful.catalog.schemes.http import Reply, VerifiedRequest
from wakeful.catalog.schemes.scheme import LONGEST_EVENT
from wakeful.control.api.admitted import Admitted, reply_admitted
from wakeful.control.api.routing import Api, Body, Response, handle_of
from wakeful.errors import Refused
from wakeful.kernel.access.directory import scope_of
from wakeful.routes import Route
from wakeful.substrate.identity.mutations import mutate
from wakeful.substrate.identity.permissions import PROJECT
from wakeful.triggers.webhooks import senders


class WebhookRequest(Body):
    input: Any = Field(default_factory=dict, description="The body, which is sent as JSON.")
    event: str | None = Field(default=None, min_length=1, max_length=LONGEST_EVENT, description="The event's type.")
    key: str | None = Field(
        default=None, min_length=1, max_length=200, description="The delivery's id. By default, a new one."
    )


def add_routes(api: Api) -> None:
    @api.serves(Route.IMITATE_WEBHOOK, summary="Sign and deliver a webhook, as its sender would", status_code=202)
    def imitate_webhook(app: str, id: str, body: WebhookRequest) -> Response[Admitted]:
        kernel = api.kernel
        api.need("x", scope_of(handle_of(app, id)))
        api.need("w", PROJECT)  # it speaks as the sender, which takes the right that could set the secret anyway
        handle, trigger = senders.webhook_of(kernel.catalog, handle_of(app, id))
        if not (secret := next(filter(None, (kernel.secrets.get(name) for name in trigger.secret_names)), None)):
            name = trigger.secret_names[0]
            message = f"{handle} verifies with the secret {name}, which is not set. Run `wakeful secrets set {name}`."
            raise Refused(message, code="missing_secret")
        key, now = body.key or uuid.uuid4().hex, kernel.store.clock.now()
        signed = senders.signed(trigger.scheme, body.input, key, body.event, secret.strip(), now)
        scheme, sent = scheme_named(trigger.scheme), VerifiedRequest(signed.request, json.loads(signed.request.body))
        if body.event and scheme.event_of(sent) != body.event:
            rule = (
                f"A {trigger.scheme} sender writes it in {scheme.event_header or f'the body, as {scheme.event_at[0]}'}."
            )
            raise Refused(f"The event's type cannot be {body.event!r}. {rule} Send an object that has no other type.")
        if trigger.events and not scheme.event_of(sent):  # once delivered, the body could come with no other type
            raise Refused(f"The event has no type, and the trigger takes {', '.join(trigger.events)}. Give --event.")
        # The firing is like a real one, so this is the only record of who made it.
        kernel.store.transact(lambda change: mutate(change, api.agent, "webhook.imitate", handle))
        if isinstance(outcome := senders.deliver(kernel, handle, trigger, signed), Reply):
            message = f"That is {trigger.scheme}'s handshake, which is answered and starts no run. Send an event."
            raise Refused(message, code="handshake")
        return reply_admitted(kernel.store, outcome)
