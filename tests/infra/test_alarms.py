"""The alarms, against what the functions really print when given the template's environment."""

import json
import logging
import re
from datetime import timedelta
from io import StringIO
from itertools import product

import pytest

from tests.support.template import FUNCTIONS, ROOT, TEMPLATE, grants, of_type, properties
from tests.support.world import http_event
from wakeful.backends.table import Expect, Item, Key, Put
from wakeful.runtime import aws, aws_intake
from wakeful.substrate.store import Signal

ALARMS = of_type("AWS::CloudWatch::Alarm")
FILTERS = of_type("AWS::Logs::MetricFilter")
PATTERNS = TEMPLATE["Mappings"]["Patterns"]["Logs"]
STRANGE = Key("strange#1")
WAKEUP = {"Records": [{"messageId": "1", "body": json.dumps(STRANGE)}]}


class Context:
    def get_remaining_time_in_millis(self):
        return 900_000


def resolved(value, stack="blue"):
    for name, parameter in TEMPLATE["Parameters"].items():
        if value in (f"!Ref {name}", f"!Sub ${{{name}}}"):
            return str(parameter["Default"])
    return value.removeprefix("!Sub ").replace("${AWS::StackName}", stack)


@pytest.fixture
def printed(world, monkeypatch, capsys):
    """Invoke a function over the world's backends, and return the lines that CloudWatch would get."""

    def connect(env, signal, session=None):
        world.store.signal = signal
        return world.kernel

    def invoke(name, event, stack="blue"):
        for source in (TEMPLATE["Globals"]["Function"], FUNCTIONS[f"{name.title()}Function"]):
            for variable, value in source["Environment"]["Variables"].items():
                monkeypatch.setenv(variable, resolved(value, stack))
        getattr(aws_intake if name == "ingress" else aws, f"{name}_function")()(event, Context())
        return capsys.readouterr().out.splitlines()

    monkeypatch.setattr(aws, "connect", connect)
    monkeypatch.setattr(aws, "messages_in", lambda sqs, url: 0)
    monkeypatch.setattr(aws_intake, "open_intake", connect)
    return invoke


def alarming(lines):
    """Those that a filter counts. Only two forms of pattern are understood, and AWS documents both."""
    field, value = re.fullmatch(r'\{ \$\.(\w+) = "(\w+)" \}', PATTERNS["Errors"]).groups()
    terms = re.findall(r'\?"([^"]+)"', PATTERNS["Crashes"])
    assert " ".join(f'?"{term}"' for term in terms) == PATTERNS["Crashes"]
    return [
        line
        for line in lines
        if any(term in line for term in terms) or (line.startswith("{") and json.loads(line).get(field) == value)
    ]


def metrics(lines):
    """Each value, by what CloudWatch knows its metric by."""
    return {
        (directive["Namespace"], metric["Name"], tuple(dimensions)): entry[metric["Name"]][0]
        for entry in map(json.loads, lines)
        for directive in entry.get("_aws", {}).get("CloudWatchMetrics", [])
        for dimensions in directive["Dimensions"]
        for metric in directive["Metrics"]
    }


def watched(alarm):
    dimensions = tuple(each["Name"] for each in ALARMS[alarm].get("Dimensions", []))
    return resolved(ALARMS[alarm]["Namespace"]), ALARMS[alarm]["MetricName"], dimensions


def leave_unservable_item(world, *, minutes_late):
    due_at = world.clock.now() - timedelta(minutes=minutes_late)
    assert world.store.table.commit([Put(Item(STRANGE, "v1", "{}", due_at=due_at), Expect.ABSENT)])


@pytest.mark.parametrize(("minutes", "errors"), [(9, 0), (11, 1)])
def test_work_that_is_ten_minutes_late_is_an_error(world, printed, minutes, errors):
    leave_unservable_item(world, minutes_late=minutes)

    assert ["Overdue" in line for line in alarming(printed("scheduler", {}))] == [True] * errors


def test_a_postponed_item_is_an_error(world, printed):
    leave_unservable_item(world, minutes_late=0)

    assert ["was postponed" in line for line in alarming(printed("worker", WAKEUP))] == [True]


def test_dead_letters_are_an_error_in_each_of_the_alarms_periods(world, printed, monkeypatch):
    monkeypatch.setattr(aws, "messages_in", lambda sqs, url: 2 if url == "!Ref DeadLetterQueue" else 0)
    lines = []
    for _ in range(ALARMS["FunctionErrorsAlarm"]["Period"] // 60):
        lines += printed("scheduler", {})
        world.clock.sleep(60)

    assert ["holds about 2 messages" in line for line in alarming(lines)] == [True]
    assert "!GetAtt DeadLetterQueue.Arn" in grants("SchedulerFunction")["sqs:GetQueueAttributes"]


def test_a_throttled_ingress_raises_an_alarm():
    alarm = ALARMS["IngressThrottledAlarm"]

    assert watched("IngressThrottledAlarm") == ("AWS/Lambda", "Throttles", ("FunctionName",))
    assert (alarm["Dimensions"][0]["Value"], alarm["Threshold"]) == ("!Ref IngressFunction", 0)


def test_a_librarys_complaint_is_logged_and_is_no_error_of_ours(printed, monkeypatch):
    lambdas = logging.StreamHandler(StringIO())
    lambdas.setFormatter(logging.Formatter("[%(levelname)s]\t%(message)s"))
    monkeypatch.setattr(logging.getLogger(), "handlers", [lambdas])
    printed("worker", {"Records": []})

    logging.getLogger("urllib3.connectionpool").error("The pool is full")

    assert "The pool is full" in lambdas.stream.getvalue()
    assert not alarming(lambdas.stream.getvalue().splitlines())


@pytest.mark.parametrize(("trigger", "billed"), [("heartbeat", 0), ("cron", 1)])
def test_a_skipped_heartbeat_is_logged_and_feeds_no_metric(printed, capsys, trigger, billed):
    printed("worker", {"Records": []})
    aws_intake.emit_metric(Signal("FiringSkipped", {"handle": "agent:ada", "trigger": trigger, "reason": "idle"}))
    [line] = capsys.readouterr().out.splitlines()

    assert (json.loads(line)["handle"], len(metrics([line]))) == ("agent:ada", billed)


def test_two_stacks_share_no_metric(world, printed):
    leave_unservable_item(world, minutes_late=6)
    blue, green = (metrics(printed("scheduler", {}, stack)) for stack in ("blue", "green"))

    assert len(blue.keys() | green.keys()) == 2 * len(blue) > 0


def test_an_idle_stack_pays_for_three_alarms_and_no_metric(printed):
    assert metrics(printed("scheduler", {})) == {}
    assert ["Metrics" in alarm for alarm in ALARMS.values()] == [False] * 3
    assert not any("DefaultValue" in each["MetricTransformations"][0] for each in FILTERS.values())


def test_a_refused_request_is_no_error_whatever_its_path_says(printed):
    [line] = printed("ingress", http_event("POST", "/[ERROR] REPORT Status: timeout", {}, b""))

    assert not alarming([line])


@pytest.mark.parametrize(
    ("line", "counted"),
    [
        ("[ERROR] Runtime.ImportModuleError: Unable to import module 'app'", True),
        ("REPORT RequestId: 1\tDuration: 29000.00 ms\tStatus: timeout", True),
        ("REPORT RequestId: 1\tDuration: 9.00 ms\tStatus: error\tError Type: Runtime.OutOfMemory", True),
        ("INIT_REPORT Init Duration: 90.00 ms\tPhase: init\tStatus: error", True),
        ("REPORT RequestId: 1\tDuration: 9.00 ms\tMax Memory Used: 90 MB", False),
    ],
)
def test_lambdas_own_reports_of_failure_are_counted(line, counted):
    assert bool(alarming([line])) == counted


def test_each_of_our_functions_feeds_the_alarm_for_errors_by_both_patterns():
    fed = {
        (each["LogGroupName"], each["FilterPattern"]): (resolved(made["MetricNamespace"]), made["MetricName"], ())
        for each in FILTERS.values()
        for made in each["MetricTransformations"]
    }
    others = ("SandboxFunction", "MachineFunction")  # whose failures are a run's and a deploy's
    groups = [each["LoggingConfig"]["LogGroup"] for name, each in FUNCTIONS.items() if name not in others]

    patterns = [f"!FindInMap ['Patterns', 'Logs', '{name}']" for name in PATTERNS]

    assert fed == dict.fromkeys(product(groups, patterns), watched("FunctionErrorsAlarm"))


@pytest.mark.parametrize("name", ALARMS)
def test_an_alarm_reaches_the_topic_and_has_a_section_in_the_runbook(name):
    assert ALARMS[name]["AlarmActions"] == [properties("AlarmSubscription")["TopicArn"]]
    assert ALARMS[name]["TreatMissingData"] == ("breaching" if name == "SchedulerSilentAlarm" else "notBreaching")
    assert f"### {name.removesuffix('Alarm')}\n" in (ROOT / "docs/guides/operating/runbook.md").read_text()
