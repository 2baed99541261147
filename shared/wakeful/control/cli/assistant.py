"""The questions of `init --assistant`. What is known already is not asked, so it can be run again to go on."""

import getpass
import os
import secrets
import shlex
import sys
import time
from contextlib import suppress
from pathlib import Path

from wakeful.catalog.catalog import Catalog
from wakeful.catalog.channels.messages import Heard
from wakeful.catalog.channels.telegram import TelegramChannel, updates
from wakeful.catalog.channels.telegram.bot import Bot
from wakeful.catalog.reading.layout import SETTINGS
from wakeful.control.cli.session import Session
from wakeful.control.project import assistant, starter
from wakeful.control.project.assistant import CHANNEL
from wakeful.errors import Refused
from wakeful.kernel.access.tools import NoAnswer
from wakeful.routes import Route
from wakeful.tools.messages import wire
from wakeful.values import Json

PAIRING_SECONDS = 600


def make(session: Session, folder: Path, model: str | None) -> tuple[dict[str, bool], str]:
    """Each file's name and whether it was written, and the command to run next."""
    if os.path.exists(folder / SETTINGS):  # noqa: PTH110  (a Path raises on a name that is too long)
        _channel_in(folder)
        if model:
            session.out.note(f"{SETTINGS} stays as it is, so --model changes nothing. Edit models.default there.")
    files = starter.write(folder, session.stack, assistant.files(model or assistant.MODEL))
    if not _set_up(session, folder):
        place = shlex.quote(str(folder))
        return files, f"wakeful init {place} --assistant  # again, once you have the bot's token and the model's key"
    session.out.note(f"Its time zone is {Catalog(folder).settings.timezone}. You can change that in {SETTINGS}.\n")
    return files, starter.dev_command(folder)


def _channel_in(folder: Path) -> TelegramChannel:
    catalog = Catalog(folder)
    if catalog.settings_faults:
        raise Refused(f"{catalog.settings_faults[0]} Then run this again.")
    channel = catalog.settings.channels.get(CHANNEL)
    if not (isinstance(channel, TelegramChannel) and channel.inbound):
        rule = f'{folder / SETTINGS} has no Telegram channel {CHANNEL} with "inbound", and is never overwritten.'
        raise Refused(f"{rule} Add one, or name a new folder.")
    return channel


def _set_up(session: Session, folder: Path) -> bool:
    """Whether the assistant is ready. Its secrets go where `dev` will look, once it is started in that folder."""
    usual = session.data_dir == Session.DATA_DIR.absolute()
    here = Session(folder, folder / Session.DATA_DIR if usual else session.data_dir)
    channel = _channel_in(folder)
    assert channel.inbound
    with here.resources:
        kernel = here.open_local().kernel

        def bot_of(token: str) -> Bot:
            return channel.bot(wire.connect(CHANNEL, channel, token.strip(), kernel.store.clock))

        if not (token := kernel.secrets.get(channel.secret)):
            session.out.note("\nIn Telegram, send /newbot to https://t.me/BotFather, which answers with a token.")
            if token := _ask("The bot's token"):
                bot_of(token).call("getMe")  # a wrong one is not kept, and so is asked for again
                here.target.call(Route.SET_SECRET, channel.secret, value=token)
        model = kernel.catalog.settings.model("default")
        wanted = model.secret_name if model else None
        if model and wanted and not kernel.secrets.get(wanted) and (key := _ask(f"The API key for {model.id}")):
            here.target.call(Route.SET_SECRET, wanted, value=key)
        if not token:
            return False
        if not channel.inbound.allow:
            assistant.allow(folder, user := _pair(session, bot_of(token)))
            session.out.note(f"Your id is {user}. It is now in {SETTINGS}, and nobody else may speak to the bot.")
            here.target.refresh()
            here.target.call(Route.CONNECT_CHANNEL, CHANNEL)
        return not wanted or bool(kernel.secrets.get(wanted))


def _ask(what: str) -> str:
    """Without a terminal, each answer is a line of standard input."""
    if sys.stdin.isatty():
        return getpass.getpass(f"{what} (hidden; Enter to skip): ").strip()
    return sys.stdin.buffer.readline().decode("utf-8-sig", "replace").strip()


def _pair(session: Session, bot: Bot) -> str:
    """The id of whoever sends a code that only this terminal has shown. The first to write might be a stranger."""
    code, username = f"{secrets.randbelow(10**9):09}", bot.call("getMe")["username"]
    read: list[Json] = bot.updates([], wait=False)  # it refuses here if the bot is a stack's
    session.out.note(f"\nOpen https://t.me/{username}?start={code} and press Start, or send {code} to @{username}.")
    deadline = time.monotonic() + PAIRING_SECONDS
    with session.out.busy("Waiting for your message"):
        while time.monotonic() < deadline:
            with suppress(NoAnswer):
                read = bot.updates(read)
            for position, update in enumerate(read):
                heard = updates.read(CHANNEL, "", bot.sending.secret, update)
                private = isinstance(heard, Heard) and heard.address.chat == heard.user
                if heard and private and code in update["message"].get("text", "").split():
                    bot.updates(read[:position], wait=False)  # this one stays, for the assistant to answer
                    return heard.user
    raise Refused(f"Nobody sent the code to @{username} in {PAIRING_SECONDS // 60} minutes. Run this again.")
