"""The triggers that a manifest can declare. A kind's file has its fields, wording, secrets and faults."""

from typing import Annotated

from wakeful.catalog.reading.kinds import OneOf
from wakeful.catalog.triggers.kind import TriggerKind

KINDS = OneOf[TriggerKind](
    cron=f"{__name__}.cron:CronTrigger",
    interval=f"{__name__}.interval:IntervalTrigger",
    webhook=f"{__name__}.webhook:WebhookTrigger",
    event=f"{__name__}.event:EventTrigger",
    eventbridge=f"{__name__}.eventbridge:EventBridgeTrigger",
    hook=f"{__name__}.hooks:HookTrigger",
    location=f"{__name__}.location:LocationTrigger",
    email=f"{__name__}.email:EmailTrigger",
)
Trigger = Annotated[TriggerKind, KINDS]
