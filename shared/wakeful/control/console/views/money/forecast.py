"""What the schedules will fire, and what that may cost."""

from wakeful.client import ApiClient
from wakeful.control.console import charts
from wakeful.control.console.viewing import Query, Shown
from wakeful.control.wording import AWS_ITEMS, CLOCK_EFFECTS
from wakeful.routes import Route

LANES = 40  # of the week's picture


def forecast(api: ApiClient, query: Query) -> Shown:
    days = query.get("days", "30")
    found = api.call(Route.GET_FORECAST, days=days)
    firing = sorted((each for each in found["schedules"] if each["weekHours"]), key=lambda each: each["weekHours"][0])
    values = {
        "forecast": found,
        "days": days,
        "week": charts.Week(found["start"], found["weekMidnights"]),
        "firing": firing[:LANES],
        "undrawn": len(firing[LANES:]),
        "aws_items": AWS_ITEMS,
        "effects": CLOCK_EFFECTS,
    }
    return Shown("forecast", values)


VIEWS = {"/forecast": forecast}
