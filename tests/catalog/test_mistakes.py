"""What people write when they come from another tool."""

import pytest


@pytest.mark.parametrize(
    ("fields", "remedy"),
    [
        ({"debounce": "30s"}, 'Write {"period": …}. Its fields are period, key, maxWait.'),
        ({"retries": 3}, 'Write {"max": …}. Its fields are max, backoff.'),
        ({"cancelOn": ["left"]}, 'Write {"event": …}.'),
        ({"triggers": [{"kind": "webhook", "secret": "key", "reply": True}]}, 'Write {"wait": …}.'),
    ],
)
def test_a_plain_value_in_place_of_an_object_is_told_the_fields(folder, fields, remedy):
    [fault] = folder.add(**fields).faults
    assert fault.remedy.startswith(remedy)


def test_an_awaited_ctx_call_is_a_warning(folder):
    source = "async def handler(ctx):\n    await other()\n    await ctx.sleep(1)\n    await ctx.state.get('a')"
    warnings = folder.add(handler=source).warnings
    assert [(each.line, each.value) for each in warnings] == [(3, "await ctx.sleep()"), (4, "await ctx.state.get()")]


def test_gathering_with_nothing_to_gather_is_a_warning(folder):
    assert [each.field for each in folder.add("shop/alert", debounce={"period": "30s"}).warnings] == ["debounce"]
    assert folder.add("shop/report", onFailure="alert").warnings == []


@pytest.mark.parametrize(
    ("requires", "warned"), [({}, ["import boto3"]), ({"aws": True}, []), ({"secrets": ["aws-key"]}, [])]
)
def test_boto3_with_no_source_of_credentials_is_a_warning(folder, requires, warned):
    source = "def handler(ctx):\n    from boto3.session import Session"
    assert [each.value for each in folder.add(handler=source, requires=requires).warnings] == warned


def test_a_misspelt_schema_keyword_is_a_warning_and_a_property_or_an_annotation_is_none(folder):
    name = {"type": "string", "minlength": 1, "description": "Theirs", "examples": ["Ada"], "x-type": "name"}
    schema = {"requried": ["typ"], "properties": {"typ": name}, "$defs": {}, "title": "A", "default": {}}

    assert [(each.field, each.remedy) for each in folder.add(outputSchema=schema).warnings] == [
        ("outputSchema", 'Did you mean "required"?'),
        ("outputSchema", 'Did you mean "minLength"?'),
    ]
