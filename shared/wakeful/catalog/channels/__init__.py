"""The channels that wakeful.json can declare. A service's file has its settings, limits, formatting and hearing."""

from typing import Annotated

from wakeful.catalog.channels.service import Service
from wakeful.catalog.reading.kinds import OneOf

Channel = Annotated[
    Service,
    OneOf[Service](
        discord=f"{__name__}.discord:DiscordChannel",
        slack=f"{__name__}.slack:SlackChannel",
        telegram=f"{__name__}.telegram:TelegramChannel",
        ntfy=f"{__name__}.ntfy:NtfyChannel",
        email=f"{__name__}.email:EmailChannel",
        webhook=f"{__name__}.webhook:WebhookChannel",
    ),
]
