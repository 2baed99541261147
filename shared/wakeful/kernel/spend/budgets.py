"""Budgets. A model call's worst case is reserved with its intent, and what it did not use comes back with its result.

A call commits its reservation on all of the run's accounts, and then reads their balances. Of calls that race, the last
to commit sees all the others, so they cannot pass a limit together, and none has to queue for a meter.
"""

import random
from collections.abc import Iterable
from contextlib import suppress
from datetime import date, timedelta
from functools import partial
from typing import NamedTuple

from pydantic import Field

from wakeful.backends.table import Key, Unavailable
from wakeful.catalog.automation import Automation
from wakeful.catalog.catalog import Catalog
from wakeful.errors import Refused
from wakeful.kernel.runs.records import Run, Usage, nano
from wakeful.kernel.spend.accounts import KEPT, SHARDS, Account, Hold, Limit, accounts_of, day_of
from wakeful.substrate.content.addresses import Address
from wakeful.substrate.store import Change, Signal, Store
from wakeful.substrate.store.records import Record

OUTLASTS_A_DAY = timedelta(days=3)
CHAT_FIRST = timedelta(minutes=1)  # an alert waits for the notice in a chat, which may make it needless


class OverBudget(Refused):
    code = "budget"


class Held(Exception):
    """There may be room for the call once the run's other branches have given back what they did not use."""


class Reservation(NamedTuple):
    id: str
    accounts: tuple[Account, ...]  # of the day on which it was made, whenever it is settled
    worst: Usage
    shard: int


class RecentEstimates(Record):
    """A handle's last two worst cases. They tell `admit`, which knows no prices, what one call of it takes."""

    KEY = Key("spend#{day}", "appetite#{handle}")

    day: date
    handle: str
    latest: list[Usage] = Field(default=[])


class Exhaustion(Record):
    """That an account has run short on a day. It is due until it has been alerted, and stays so that this is once."""

    KEY = Key("exhaustion#{day}#{payer}")

    day: date
    payer: str
    text: str
    address: Address | None = None  # of the run that found it out


class Shortfall(NamedTuple):
    account: Account
    limit: Limit
    used: int
    needed: int
    purchase: str = "a model call"

    def __str__(self) -> str:
        account, limit = self.account, self.limit
        where = f"in run {account.period}" if limit.field == "usdPerRun" else f"on {account.period}"
        return (
            f"{account.name} has used {limit.show(self.used)} of its budget of {limit.show(limit.amount)} {where}, "
            f"and {self.purchase} may take {limit.show(self.needed)}. See `wakeful spend`, or raise "
            f'"budget.{limit.field}" in {account.file}.'
        )


def reserve(change: Change, catalog: Catalog, run: Run, worst: Usage, seq: int = 0) -> Reservation:
    """For the commit of a model call's intent, as node `seq`. Raises `Refused` or `Held` if it may not be made."""
    claim = f"{run.id}#{run.epoch}#"
    day = day_of(catalog, change.now)
    accounts = tuple(accounts_of(catalog, run, day))
    if worst.unpriced_calls:
        _refuse_under_dollars(accounts)
    limited = [account for account in accounts if account.limits]
    for account in limited:
        balance = account.balance(change.store)
        if shortfall := _shortfall(account, balance.used, [worst]):
            ours = any(id.startswith(claim) and id != f"{claim}{seq}" for id in balance.holders)
            if ours and not _shortfall(account, balance.spent, [worst]):
                raise Held
            # In a commit of its own, since the refusal abandons this one.
            change.store.transact(lambda aside: _note_refusal(aside, day, run, worst, shortfall))
            busy = " Calls still under way count at their worst." if balance.in_flight.model_calls else ""
            raise OverBudget(f"{shortfall}{busy}")

    run, shard = _charge(change, run, worst), random.randrange(SHARDS)  # another shard after a lost race
    reservation = Reservation(f"{claim}{seq}", accounts, worst, shard)
    for meter in (account.meter(change, shard) for account in accounts):
        change.put(meter).used += worst
        meter.holds = {name: hold for name, hold in meter.holds.items() if hold.until > change.now}
        meter.holds[reservation.id] = Hold(usage=worst, until=run.leased_until or change.now)  # which covers the call
        meter.expires_at = change.now + KEPT
    if limited:
        change.afterwards.append(partial(_try_to_note_estimate, change.store, day, run.handle, worst))
    return reservation


def overdrawn(store: Store, reservation: Reservation) -> Account | None:
    """Asked once the reservation is committed. If racing calls have taken an account past a limit, it must give way."""
    for account in (each for each in reservation.accounts if each.limits):
        others = account.balance(store).used - reservation.worst
        if _shortfall(account, others, [reservation.worst]):
            return account
    return None


def settle(change: Change, run: Run, reservation: Reservation, used: Usage) -> None:
    """For the commit of its result. `used` is `Usage()` if the call certainly cost nothing, `worst` if nobody knows."""
    _charge(change, run, used - reservation.worst)
    for account in reservation.accounts:
        meter = change.put(account.meter(change, reservation.shard))
        meter.used += used - reservation.worst
        meter.holds.pop(reservation.id, None)
    if used.model_calls:
        change.signal(Signal("ModelTokens", {"handle": run.handle, "runId": run.id}, used.tokens))


def require_room(store: Store, catalog: Catalog, run: Run, needed: Usage, purchase: str) -> None:
    """For what is charged afterwards. Calls under way are left out, since most of their worst case comes back."""
    day = day_of(catalog, store.clock.now())
    for account in (each for each in accounts_of(catalog, run, day) if each.limits):
        if found := _shortfall(account, account.balance(store).spent, [needed]):
            shortfall = found._replace(purchase=purchase)
            store.transact(partial(_note_exhaustion, day=day, run=run, shortfall=shortfall))
            raise OverBudget(str(shortfall))


def reason_to_skip(change: Change, catalog: Catalog, automation: Automation, run: Run) -> str | None:
    """Why the run could not make one model call, even if all those under way came to nothing."""
    day = day_of(catalog, change.now)
    try:
        accounts = [account for account in accounts_of(catalog, run, day) if account.limits]
    except Refused as unreadable:
        return str(unreadable)
    latest = _recent_estimates(change, day, run.handle).latest
    calls = latest if len(latest) > 1 else [_least_call(catalog, automation)]  # one alone may have been oversized
    for account in accounts:
        if shortfall := _shortfall(account, account.balance(change.store).spent, calls):
            _note_exhaustion(change, day, run, shortfall)
            return str(shortfall)
    return None


def _shortfall(account: Account, used: Usage, calls: list[Usage]) -> Shortfall | None:
    """A limit that has no room for even the smallest of the calls."""
    for limit in account.limits:
        needed = min(map(limit.measure, calls))
        if needed and limit.measure(used) + needed > limit.amount:
            return Shortfall(account, limit, limit.measure(used), needed)
    return None


def _least_call(catalog: Catalog, automation: Automation) -> Usage:
    """What is known of a worst case without calls to go by: the longest reply."""
    model = catalog.settings.model(automation.manifest.requires.model or "default")
    if model is None:
        return Usage(output_tokens=1, nano_usd=1)
    cost = nano(model.price.output) * model.longest_reply // 10**6 if model.price else 1
    return Usage(output_tokens=model.longest_reply, nano_usd=cost)


def _refuse_under_dollars(accounts: Iterable[Account]) -> None:
    for account in accounts:
        if limit := next((each for each in account.limits if not each.in_tokens), None):
            raise OverBudget(
                f'{account.name} has "budget.{limit.field}", and this model has no known price. Under "models" in '
                'wakeful.json, give it "price": {"input": 3, "output": 15}, in US dollars for a million tokens '
                "(0 if it is free).",
                code="unpriced",
            )


def _charge(change: Change, run: Run, usage: Usage) -> Run:
    """`run` may be an older copy than the one in the commit."""
    current = change.put(change.get_or(run))
    current.usage += usage
    return current


def _recent_estimates(change: Change, day: date, handle: str) -> RecentEstimates:
    return change.get_or(RecentEstimates(day=day, handle=handle, expires_at=change.now + OUTLASTS_A_DAY))


def _note_estimate(change: Change, day: date, handle: str, worst: Usage) -> None:
    recent = change.put(_recent_estimates(change, day, handle))
    recent.latest = [*recent.latest[-1:], worst]


def _try_to_note_estimate(store: Store, day: date, handle: str, worst: Usage) -> None:
    """Once, since all of a handle's calls write this item, and a rival's worst case serves as well."""
    with suppress(Unavailable):
        _note_estimate(change := Change(store), day, handle, worst)
        store.commit(change)


def _note_refusal(change: Change, day: date, run: Run, worst: Usage, shortfall: Shortfall) -> None:
    _note_estimate(change, day, run.handle, worst)
    _note_exhaustion(change, day, run, shortfall)


def _note_exhaustion(change: Change, day: date, run: Run, shortfall: Shortfall) -> None:
    # A `usdPerRun` is an account of its own, and its alert must not use up the day's.
    payer = shortfall.account.payer + ("#run" if shortfall.limit.field == "usdPerRun" else "")
    first = Exhaustion(day=day, payer=payer, text=str(shortfall), due_at=change.now, expires_at=change.now + KEPT)
    if address := run.lineage.address:
        first.address, first.due_at = address, change.now + CHAT_FIRST
    if change.get(Exhaustion, first.key) is None:
        change.put(first)
        change.signal(Signal("BudgetExhausted", {"account": shortfall.account.payer}))
