"""Inbound chat: what a channel hears becomes a message to its agent, or a decision on an approval."""

from dataclasses import replace

from wakeful.agents import messages
from wakeful.agents.utterances import LONGEST_TEXT, Utterance
from wakeful.catalog.catalog import Catalog
from wakeful.catalog.channels.messages import MAX_FILES, Heard, Press, without_approval_links
from wakeful.catalog.channels.service import ChatChannel, Inbound
from wakeful.catalog.schemes import SchemeName
from wakeful.catalog.schemes.http import Rejected, Reply, Request, VerifiedRequest
from wakeful.catalog.triggers.webhook import RateLimit
from wakeful.channels import attachments, places, presses
from wakeful.kernel.admission.firings import Admission, Firing, Skip, admit
from wakeful.kernel.intake import Intake
from wakeful.kernel.notices import deliveries
from wakeful.kernel.runs.records import Lineage
from wakeful.names import Scope
from wakeful.substrate.content.taint import Source, merged
from wakeful.substrate.store import Change
from wakeful.text import clip, well_formed
from wakeful.triggers.webhooks.endpoints import Endpoint, not_ready

LONGEST_ID = 320  # as of an email address


def receive(intake: Intake, name: str, request: Request) -> Reply:
    if intake.catalog.settings_faults:
        raise not_ready("invalid", "wakeful.json has faults, which `wakeful validate` lists.")
    channel = intake.catalog.settings.channels.get(name)
    if not (isinstance(channel, ChatChannel) and channel.inbound and channel.scheme):
        raise Rejected(404, "not_found", 'No channel of this name has "inbound" in wakeful.json.')
    return _Webhook(intake, name, channel, channel.inbound, channel.scheme).receive(request)


def take(intake: Intake, heard: Heard | Press) -> Admission | str | None:
    """What is authentic, however it came: a message's firing, or what to tell a presser. A repeat changes nothing.

    It only writes: the model works in the agent's turn, long after the sender's 3 seconds.
    """
    catalog, name = intake.catalog, heard.address.channel
    channel = catalog.settings.channels[name]
    assert isinstance(channel, ChatChannel)
    inbound = channel.inbound
    assert inbound
    if isinstance(heard, Press):
        return intake.store.transact(lambda change: presses.take(change, catalog, channel, heard))
    if not (heard.addressed or places.takes_part(intake.store, channel, heard.address)):
        return None  # people talk among themselves, and that leaves no record
    if unwanted := _unwanted(inbound, heard):
        skip = Skip(reason="filtered", detail=clip(unwanted, 1000))
        identity = f"{name} {heard.address.chat} {heard.id}"
        firing = Firing(inbound.handle, "message", identity, intake.store.clock.now(), skip=skip)
        return intake.store.transact(lambda change: admit(change, catalog, firing))
    earlier = [heard.earlier] if heard.earlier and not places.takes_part(intake.store, channel, heard.address) else []
    whole = heard._replace(attachments=(*heard.attachments, *earlier))
    return intake.store.transact(lambda change: _post(change, catalog, channel, inbound, whole))


class _Webhook(Endpoint):
    def __init__(self, intake: Intake, name: str, channel: ChatChannel, inbound: Inbound, scheme: SchemeName) -> None:
        super().__init__(intake, Scope.of("channel", name), scheme, RateLimit().per_minute)
        self._channel_name, self._channel, self._inbound = name, channel, inbound
        self.received = f"{inbound.handle.name} has your message, and will answer in its channel."

    def secrets(self) -> list[str | None]:
        return [self._channel.webhook_secret(self.intake.secrets.get)]

    def accept(self, delivery: VerifiedRequest) -> Admission | Reply:
        heard = self._channel.hear(self._channel_name, delivery, self.intake.secrets.get)
        if isinstance(heard, Heard) and heard.addressed and not _unwanted(self._inbound, heard):
            self.count()
        outcome = take(self.intake, heard) if heard else None
        if heard is None or outcome is None:
            return self.scheme.answer(Reply(200, None), "Only a command wakes the agent.")
        if isinstance(outcome, str):
            return self._channel.acknowledge(heard, outcome) or self.scheme.answer(Reply(200, None), outcome)
        activation = outcome.activation
        if activation.merged_into or (activation.skip and activation.skip.reason == messages.COMMAND):
            return self.scheme.answer(Reply(200, None), self.received)  # it has no turn of its own, yet it was heard
        return (activation.run_id and self._channel.acknowledge(heard, self.received)) or outcome


def _post(change: Change, catalog: Catalog, channel: ChatChannel, inbound: Inbound, heard: Heard) -> Admission:
    address, agent = replace(heard.address, message=heard.address.message or heard.id), inbound.handle
    conversation = places.enter(change, catalog, channel, address)
    files = attachments.note(change, conversation, address.message, heard.attachments)
    text = well_formed(without_approval_links(heard.text)[:LONGEST_TEXT]) if heard.text.strip() else "(no words)"
    if len(heard.attachments) > MAX_FILES:
        text = f"(Only the first {MAX_FILES} of {len(heard.attachments)} files were kept.) {text}"[:LONGEST_TEXT]
    brought = [Source(f"a mail from {heard.user}")] if channel.is_mail else []
    passed_on = [Source(heard.passes_on)] if heard.passes_on else []
    brought += passed_on
    brought += [Source(f"the attachment {each['name']}") for each in files]
    said = Utterance(
        f"{channel.kind}:{heard.user}",
        "message",
        text,
        to=agent,
        lineage=Lineage(address=address, taint=merged(brought, conversation.unanswered)),
        channel=address.channel,
        thread=address.thread or None,
        artifacts=files,
        taint=passed_on,
    )
    admissions, duplicate, _ = messages.post(change, catalog, conversation, said, heard.id)
    if duplicate or not admissions:
        return admissions[0]
    activation = admissions[0].activation
    if conversation.unanswered and (activation.run_id or activation.held):  # or no turn has been shown those posts
        change.put(conversation).unanswered = []
    places.note_start(change, channel, address, said)
    if activation.skip and activation.skip.reason == messages.COMMAND:
        deliveries.notify(change, catalog, address, activation.cause.firing_id, activation.skip.detail)
    elif activation.skip and not activation.merged_into:  # or the person would wait for an answer that is not coming
        text = f"{agent.name} {'will answer later' if activation.held else 'cannot answer'}. {activation.skip.detail}"
        deliveries.notify(change, catalog, address, activation.cause.firing_id, text)
    return admissions[0]


def _unwanted(inbound: Inbound, heard: Heard) -> str | None:
    name, chat = heard.address.channel, heard.address.chat
    if heard.unwanted:
        return heard.unwanted
    if heard.by_bot:
        return f"A bot wrote this message to the channel {name}, and bots wake no one."
    ids = (heard.id, heard.user, chat, heard.address.thread or heard.id)
    if not all(each.isprintable() and 0 < len(each) <= LONGEST_ID for each in ids):
        return f"A message to the channel {name} did not say who wrote it, or where."
    if inbound.allow is not None and not inbound.lists(heard.user):
        return f'{heard.user} wrote to the channel {name}, in {chat}. To let them, add "{heard.user}" to inbound.allow.'
    if inbound.channel_id not in (None, chat):
        return f"The message was written in {chat}, and the channel {name} listens in {inbound.channel_id}."
    return None
