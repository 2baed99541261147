"""Accounts: who pays for a run's model calls and machines, up to what limit, and what each has used.

spend#<day>      meter#<payer>#<shard>   Meter   a payer is the project, an agent or an automation
spend#<run id>   meter#<payer>#<shard>   Meter   a run and all that it caused, if the payer has a `usdPerRun`

Each call is charged to one shard, so that calls seldom race for an item. An account's balance is the sum of its meters.
"""

from collections.abc import Collection, Iterator, Sequence
from datetime import date, datetime, timedelta
from typing import Literal, NamedTuple, Self
from zoneinfo import ZoneInfo

from pydantic import Field

from wakeful.backends.table import Key, Range
from wakeful.catalog.catalog import Catalog
from wakeful.catalog.files.manifest import Broken
from wakeful.catalog.files.spending import Budget
from wakeful.errors import Refused
from wakeful.kernel.runs.records import Run, Usage, dollars, nano
from wakeful.names import Handle
from wakeful.substrate.identity.permissions import PROJECT
from wakeful.substrate.store import Change, Store
from wakeful.substrate.store.records import Part, Record

KEPT = timedelta(days=400)  # after a meter's last use
SHARDS = 64


class Hold(Part):
    usage: Usage
    until: datetime


class Meter(Record):
    period: str  # a day, or a run's id
    payer: str
    shard: int | None = None  # the first release kept one meter, without
    used: Usage = Field(default_factory=Usage)  # reservations included, so one that is never settled stays spent
    holds: dict[str, Hold] = Field(default_factory=dict)  # the part of `used` that may yet come back

    @staticmethod
    def all_of(period: str) -> Range:
        return Range(f"spend#{period}", "meter#", "meter$")

    @property
    def key(self) -> Key:
        return Key(f"spend#{self.period}", f"meter#{self.payer}" + ("" if self.shard is None else f"#{self.shard}"))


class Balance(NamedTuple):
    """What an account's meters come to."""

    used: Usage
    in_flight: Usage
    holders: Collection[str]  # the ids of the reservations in flight

    @classmethod
    def of(cls, meters: Sequence[Meter], now: datetime) -> Self:
        held = {id: hold.usage for meter in meters for id, hold in meter.holds.items() if hold.until > now}
        return cls(Usage.total([meter.used for meter in meters]), Usage.total(list(held.values())), held.keys())

    @property
    def spent(self) -> Usage:
        return self.used - self.in_flight


class Limit(NamedTuple):
    field: Literal["tokensPerDay", "usdPerDay", "usdPerRun"]
    amount: int  # tokens, or billionths of a dollar

    @property
    def in_tokens(self) -> bool:
        return self.field == "tokensPerDay"

    def measure(self, usage: Usage) -> int:
        return usage.tokens if self.in_tokens else usage.nano_usd

    def show(self, amount: int) -> str:
        return f"{amount:,} tokens" if self.in_tokens else dollars(amount)


class Account(NamedTuple):
    period: str
    payer: str
    limits: tuple[Limit, ...]

    @property
    def name(self) -> str:
        return "The project" if self.payer == PROJECT else self.payer

    @property
    def file(self) -> str:
        if self.payer == PROJECT:
            return "wakeful.json"
        return "its agent.json" if Handle(self.payer).is_agent else "its automation.json"

    def meter(self, change: Change, shard: int) -> Meter:
        return change.get_or(Meter(period=self.period, payer=self.payer, shard=shard))

    def balance(self, store: Store) -> Balance:
        partition, unsharded = Meter(period=self.period, payer=self.payer).key
        return Balance.of(list(store.scan(Meter, Range(partition, unsharded, f"{unsharded}$"))), store.clock.now())


def day_of(catalog: Catalog, at: datetime) -> date:
    return at.astimezone(ZoneInfo(catalog.settings.timezone)).date()


def budget_of(catalog: Catalog, payer: str) -> Budget:
    """A budget that cannot be read is not taken for none."""
    if payer == PROJECT:
        if catalog.settings_faults:
            raise _unreadable("The project", str(catalog.settings_faults[0]))
        return catalog.settings.budget or Budget()
    found = catalog.get(payer)
    if isinstance(found, Broken):
        raise _unreadable(payer, found.summary)
    return (found and found.manifest.budget) or Budget()


def accounts_of(catalog: Catalog, run: Run, day: date) -> Iterator[Account]:
    """By today's files, so that a budget which is raised or lowered holds at once."""
    # A sponsor with no daily limit, as an operator is, would otherwise lift every bound from its target.
    relieved = run.lineage.sponsored and any(
        _daily(budget_of(catalog, payer)) for payer in run.lineage.payers if payer != PROJECT
    )
    for payer, first_run in run.payers(own=not relieved).items():
        budget = budget_of(catalog, payer)
        yield Account(day.isoformat(), payer, _daily(budget))
        if budget.usd_per_run is not None:
            yield Account(first_run, payer, (Limit("usdPerRun", nano(budget.usd_per_run)),))


def _daily(budget: Budget) -> tuple[Limit, ...]:
    tokens = () if budget.tokens_per_day is None else (Limit("tokensPerDay", budget.tokens_per_day),)
    return tokens if budget.usd_per_day is None else (*tokens, Limit("usdPerDay", nano(budget.usd_per_day)))


def _unreadable(name: str, fault: str) -> Refused:
    return Refused(f"{name}'s budget cannot be read, so nothing is spent on its account. {fault}", code="no_budget")
