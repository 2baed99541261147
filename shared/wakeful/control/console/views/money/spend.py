"""What models and machines have cost, day by day, against the budgets."""

from typing import Any

from wakeful.client import ApiClient
from wakeful.control.console import charts
from wakeful.control.console.viewing import Query, Shown, items
from wakeful.routes import Route


def spend(api: ApiClient, query: Query) -> Shown:
    accounts = items(api, Route.LIST_SPEND, day=query.get("day"))
    account = query.get("account") or next((each["account"] for each in accounts), None)
    days = api.call(Route.LIST_SPEND_BY_DAY, account=account)["items"] if account else []
    budget = (days and days[-1]["budget"]) or {}
    in_tokens = budget.get("tokensPerDay") is not None or any(each["spent"]["unpricedCalls"] for each in days)
    values = {
        "accounts": accounts,
        "account": account,
        "days": days,
        "budget": budget,
        "dollars": days and charts.bars(_by_day(days, "costUsd"), budget.get("usdPerDay"), least=0.02),
        "tokens": in_tokens and charts.bars(_by_day(days, "tokens"), budget.get("tokensPerDay")),
    }
    return Shown("spend", values)


def _by_day(days: list[Any], measure: str) -> dict[str, dict[str, float]]:
    return {each["day"]: {"failed" if each["exhausted"] else "running": each["spent"][measure]} for each in days}


VIEWS = {"/spend": spend}
