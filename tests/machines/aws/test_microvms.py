"""What is particular to MicroVMs. The conformance suite covers the rest, on the same stand-in."""

import io
import json
import zipfile
from datetime import UTC, datetime

import boto3
import pytest

from tests.support.microvms import IMAGE, actions_of, open_lambda
from tests.support.servers import server  # noqa: F401
from tests.support.template import RESOURCES, TEMPLATE, properties
from wakeful.backends.table import Unavailable
from wakeful.clock import FakeClock
from wakeful.errors import Refused
from wakeful.machines.aws import image, resources
from wakeful.machines.daemon.protocol import Spec
from wakeful.machines.machine import Machine, NoRoom
from wakeful.runtime.aws import connect
from wakeful.runtime.aws_intake import Environment


@pytest.fixture
def aws(tmp_path):
    with open_lambda(tmp_path) as service:
        yield service


@pytest.fixture
def clock():
    return FakeClock(datetime(2026, 3, 2, tzinfo=UTC))


@pytest.fixture
def provider(aws, clock, monkeypatch):
    """Booting is left out, so these need no bubblewrap."""
    monkeypatch.setattr(Machine, "boot", lambda machine, spec: None)
    return aws.provider(clock)


@pytest.mark.parametrize(("lifetime", "seconds"), [(600, 2400), (8 * 3600, 8 * 3600)])
def test_a_microvm_has_no_role_and_no_shell_and_lambda_ends_it_if_nobody_else_does(aws, provider, lifetime, seconds):
    provider.start("a", Spec(lifetime=lifetime))

    [launch] = aws.launches
    assert "executionRoleArn" not in launch and "runHookPayload" not in launch
    assert [each.rpartition(":")[2] for each in launch["ingressNetworkConnectors"]] == ["HTTP_INGRESS"]
    assert launch["maximumDurationInSeconds"] == launch["idlePolicy"]["maxIdleDurationSeconds"] == seconds


def test_a_start_waits_until_the_microvm_shows_and_runs(aws, provider):
    aws.states = [None, None, "PENDING", "PENDING"]

    assert [provider.start("a", Spec()).id] == provider.list()


def test_a_key_gets_the_same_microvm_until_that_has_ended(aws, provider):
    first = provider.start("a", Spec()).id
    assert provider.start("a", Spec()).id == first
    aws.end(first)

    second = provider.start("a", Spec()).id

    assert (provider.reach(first), provider.start("a", Spec()).id, provider.list()) == (None, second, [second])


@pytest.mark.parametrize(
    ("states", "reason"), [(["PENDING", "TERMINATED"], "Ended."), (["PENDING"] * 1000, "gave no answer")]
)
def test_a_microvm_that_does_not_start_is_explained_and_not_left_running(aws, provider, states, reason):
    aws.states = states

    with pytest.raises(Refused, match=reason):
        provider.start("a", Spec())
    assert (len(aws.launches), provider.list()) == (1, [])


def test_a_microvm_that_cannot_confine_commands_refuses_and_is_ended(aws, tmp_path):
    aws.environment = {"PATH": str(tmp_path)}  # no bubblewrap

    with pytest.raises(Refused) as refusal:
        aws.provider().start("a", Spec())
    assert (refusal.value.code, aws.provider().list()) == ("no_isolation", [])


def test_a_stack_never_does_without_isolation(aws, provider):
    with pytest.raises(Refused, match="always isolated"):
        provider.start("a", Spec(isolated=False))
    assert aws.launches == []


@pytest.mark.parametrize(
    ("fault", "raised", "said"),
    [
        ("ServiceQuotaExceededException", NoRoom, "Service Quotas"),
        ("InsufficientCapacityException", NoRoom, "no room"),
        ("AccessDeniedException", Refused, "MachinePolicy"),
        ("ThrottlingException", Unavailable, "Throttling"),
    ],
)
def test_a_launch_that_lambda_turns_away_can_be_tried_again(aws, provider, fault, raised, said):
    aws.faults["RunMicrovm"] = fault
    with pytest.raises(raised, match=said):
        provider.start("a", Spec())
    aws.faults.clear()

    assert [provider.start("a", Spec()).id] == provider.list()


def test_an_outage_is_not_taken_for_a_lost_machine(aws, provider):
    id = provider.start("a", Spec()).id
    aws.faults["GetMicrovm"] = "InternalServerException"

    with pytest.raises(Unavailable):
        provider.reach(id)


def test_an_endpoint_without_a_scheme_is_reached_by_https(aws, provider):
    id = provider.start("a", Spec()).id
    aws.microvms[id]["endpoint"] = "microvm.invalid"

    assert provider.reach(id).url == "https://microvm.invalid"


def test_a_worker_has_the_machines_of_the_image_that_its_environment_names(aws, provider, monkeypatch):
    id = provider.start("a", Spec()).id
    monkeypatch.setenv("AWS_ENDPOINT_URL", aws.url)
    monkeypatch.setattr(boto3, "DEFAULT_SESSION", None)
    variables = {f"WAKEFUL_{name}": "x" for name in ("TABLE", "BUCKET", "QUEUE_URL", "SECRETS_PREFIX")}

    def machines(**more):
        more["WAKEFUL_PROJECT"] = aws.folder
        return connect(Environment.model_validate(variables | more), lambda signal: None).machines()

    assert machines(WAKEFUL_MACHINE_IMAGE=IMAGE).list() == [id]
    with pytest.raises(Refused, match="Machines=true"):
        machines()


@pytest.fixture
def cloudformation(aws, server, clock, monkeypatch):  # noqa: F811
    def send(kind, resource, **given):
        aws.allowed = actions_of(properties("MachineRole")["Policies"][0])
        monkeypatch.setattr(resources, "client", lambda service: aws.client())
        event = {"StackId": "s", "RequestId": "r", "LogicalResourceId": resource, "ResponseURL": server.url}
        event |= {"RequestType": kind, "ResourceType": RESOURCES[resource]["Type"], "ResourceProperties": given}
        resources.serve(event, clock)
        return server.requests[-1].json

    return send


def test_deleting_the_stack_ends_its_microvms_and_no_others(aws, provider, clock, cloudformation):
    neighbour = aws.provider(clock, f"{IMAGE}-other")
    ours, theirs = [provider.start(key, Spec()).id for key in "abc"], neighbour.start("a", Spec()).id
    assert cloudformation("Update", "MachineFleet", Image=IMAGE)["PhysicalResourceId"] == IMAGE
    assert provider.list() == sorted(ours)
    aws.dying = 12

    assert cloudformation("Delete", "MachineFleet", Image=IMAGE)["Status"] == "SUCCESS"
    assert (provider.list(), neighbour.list(), aws.dying) == ([], [theirs], 0)


def test_cloudformation_hears_of_a_microvm_that_will_not_end(aws, provider, cloudformation):
    id, aws.dying = provider.start("a", Spec()).id, 10**6

    answer = cloudformation("Delete", "MachineFleet", Image=IMAGE)

    assert answer["Status"] == "FAILED" and id in answer["Reason"]


def test_machines_are_off_by_default_and_then_the_stack_has_nothing_of_theirs():
    assert TEMPLATE["Parameters"]["Machines"]["Default"] == "false"
    assert {each.get("Condition") for name, each in RESOURCES.items() if "Machine" in name} == {"HasMachines"}


def test_the_image_is_built_again_only_for_other_packages_and_listens_where_the_template_says():
    dockerfile = zipfile.ZipFile(io.BytesIO(image.source(["golang"]))).read("Dockerfile").decode()

    assert image.source() == image.source(["git"]) != image.source(["golang"])
    assert " golang " in dockerfile
    assert json.loads(dockerfile.rpartition("CMD ")[2])[-1] == str(properties("MachineImage")["Hooks"]["Port"])
