import json

import pytest

from tests.support.models import Fault, calls, says
from tests.support.servers import Reply
from tests.support.talk import chat, declare, instruct
from wakeful.agents.marking import LEFT_OUT, as_data, shortened
from wakeful.agents.models.fitting import is_too_long

TOO_LONG = Fault(400, "invalid", "prompt is too long: 5000 tokens > 4096 maximum")


def holding(size, answer=None, refusal=TOO_LONG):
    return lambda body: refusal if len(json.dumps(body)) > size else answer or says("Yes.")


def leave_notes(world):
    for number in range(5):
        chat(world, f"note-{number} " + "word " * 700)


def test_the_oldest_messages_make_room_and_only_the_answer_is_paid_for(world, any_model):
    any_model.install(world)
    declare(world, instructions="Be brief.")
    any_model.script(holding(10_000))
    leave_notes(world)
    run = chat(world, "Still there?")
    assert (run["summary"], run["usage"]["inputTokens"]) == ("Yes.", 100)
    assert {each["status"] for each in world.runs()} == {"succeeded"}
    assert all(words in any_model.prompts[-1] for words in ("Be brief.", LEFT_OUT, "note-4", "Still there?"))
    assert "note-0" not in any_model.prompts[-1]


def test_messages_that_got_no_answer_make_room_too_and_roles_still_alternate(world, model):
    model.install(world)
    declare(world)
    model.script(holding(3_000))
    leave_notes(world)
    error = world.runs()[0]["error"]
    assert error["code"] == "model_rejected"
    assert "4096 maximum" in error["message"] and "Shorten the message" in error["message"]
    assert chat(world, "Still there?")["summary"] == "Yes."
    assert [each["role"] for each in model.requests[-1]["messages"]] == ["system", "user"]


def test_with_context_tokens_nothing_too_long_is_sent(world, model):
    model.install(world, contextTokens=3_000)
    declare(world)
    leave_notes(world)
    assert len(model.requests) == 5 and "note-4" in model.prompts[-1]
    assert all(len(prompt) < 1_500 * 3 for prompt in model.prompts)
    assert {each["max_tokens"] for each in model.requests} == {1_500}


def test_a_long_result_is_cut_and_its_call_is_not_made_again(world, any_model):
    any_model.install(world)
    declare(world, tools=["note"])
    world.kernel.tools.built_in["note"].apply = lambda *_: "word " * 3_500
    any_model.script(calls("note"), holding(6_000))
    run = chat(world, "Look it up")
    assert [node["kind"] for node in run["nodes"]] == ["context", "model", "tool", "model", "reply"]
    assert all(words in any_model.prompts[-1] for words in ("Look it up", "</data>", "of 17,502 characters"))


def test_a_long_input_is_cut_but_a_handlers_prompt_never_is(world, model):
    model.install(world)
    declare(world)
    instruct(world)
    world.automation("a/job", "def handler(ctx): return ctx.agent('word ' * 3000)")
    model.script(holding(6_000))
    assert (world.run("a/job")["error"]["code"], len(model.requests)) == ("model_rejected", 1)
    assert world.run("a/triage", {"body": "word " * 3_000})["summary"] == "Yes."


def test_data_that_is_cut_twice_is_as_if_cut_once():
    value = "</data> " * 500
    assert shortened(f"Look: {as_data('a', value, 900)} Go.", 50) == f"Look: {as_data('a', value, 50)} Go."


@pytest.mark.parametrize(
    "refusal",
    [
        Reply(400, {"error": {"message": "Bad request", "code": "context_length_exceeded"}}),
        Reply(500, {"error": {"message": "Context size has been exceeded."}}),
        Reply(200, {"error": {"code": 400, "message": "This endpoint's maximum context length is 4096 tokens."}}),
        Reply(413, "<html>nginx</html>"),
    ],
)
def test_the_refusal_may_come_with_any_status(world, model, refusal):
    model.install(world)
    declare(world)
    model.script(holding(10_000, refusal=refusal))
    leave_notes(world)
    assert {each["status"] for each in world.runs()} == {"succeeded"}


@pytest.mark.parametrize(
    "words",
    [
        "This model's maximum context length is 4097 tokens. However, your messages resulted in 5000 tokens.",
        "Input is too long for requested model.",
        "input length and max_tokens exceed context limit: 90402 + 116650 > 204648",
        "request (5000 tokens) exceeds the available context size (4096 tokens), try increasing it",
        "The input token count (5000) exceeds the maximum number of tokens allowed (4096).",
        "This model's maximum prompt length is 4096 but the request contains 5000 tokens.",
        "Please reduce the length of the messages or completion.",
        "The number of tokens to keep from the initial prompt is greater than the context length",
        "Trying to keep the first 5000 tokens when context the overflows.",
        "The decoder prompt (length 5000) is longer than the maximum model length of 4096.",
        "Prompt contains 5000 tokens, too large for model with 4096 maximum context length",
        "Input validation error: `inputs` tokens + `max_new_tokens` must be <= 4096.",
        "Your request exceeded model token limit: 4096",
        "Range of input length should be [1, 4096]",
        "Too many input tokens. Max input tokens: 4096",
        "5152 tokens exceeds max_seq_len 2048",
    ],
)
def test_each_servers_wording_is_known(words):
    assert is_too_long(400, {"error": {"message": words}})


@pytest.mark.parametrize(
    ("status", "words", "shorter_helps"),
    [
        (429, "Request too large for gpt-4o on tokens per min (TPM): Limit 30000, Requested 35000.", True),
        (429, "Too many tokens, please wait before trying again.", False),
        (429, "This request would exceed the rate limit of 20,000 input tokens per minute.", False),
        (500, "context deadline exceeded", False),
        (402, "Prompt tokens limit exceeded. Add credits.", False),
        (400, "max_tokens: 9000 > 8192, which is the maximum allowed number of output tokens", False),
        (400, "messages: roles must alternate", False),
    ],
)
def test_other_limits_are_told_apart(status, words, shorter_helps):
    assert is_too_long(status, {"message": words}) is shorter_helps


def test_a_reply_that_the_context_had_no_room_for_is_asked_again_with_less_history(world, model):
    def answer(body):
        tokens = len(json.dumps(body)) // 4
        return says("It", stop="length", tokens=(tokens, 2)) if tokens > 4000 else says("It is Paris.")

    model.install(world)
    declare(world)
    model.script(says("Noted."))
    leave_notes(world)
    model.script(answer)

    assert chat(world, "And the capital?")["summary"] == "It is Paris."
    last = model.prompts[-1]
    assert "And the capital?" in last and "note-4" in last and "note-0" not in last


def test_a_reply_that_used_up_its_own_limit_is_asked_again_with_all_history(world, model):
    model.install(world)
    declare(world)
    model.script(says("Noted."))
    leave_notes(world)
    model.script(says("Well, well", stop="length", tokens=(5000, 2048)), says("It is Paris."))

    assert chat(world, "And the capital?")["summary"] == "It is Paris."
    assert "note-0" in model.prompts[-1] and "Well, well" not in model.prompts[-1]
