import asyncio

import litellm
import mlflow
import pytest
from common import QUESTION, ask_agents, ask_claude, ask_with_tool
from openai import OpenAI
from pydantic_ai import Agent
from support import assert_tokens_are_billed, bill_since, read_bill, search, stream_from_claude

ANSWER = "It is 5."
CLAUDE = "anthropic/claude-sonnet-4-5"


def stream(create, model="gpt-4o-mini"):
    messages = [{"role": "user", "content": QUESTION}]
    chunks = create(
        model=model, messages=messages, stream=True, stream_options={"include_usage": True}
    )
    return "".join(choice.delta.content or "" for chunk in chunks for choice in chunk.choices)


async def stream_from_agent():
    async with Agent("openai-chat:gpt-4o-mini").run_stream(QUESTION) as result:
        return await result.get_output()


def traced(flavours, ask):
    """The one trace that `ask` leaves with those flavours on, and the stub's bill for it."""
    earlier = read_bill()
    for flavour in flavours:
        getattr(mlflow, flavour).autolog()
    try:
        assert mlflow.trace(ask, name="ask")() == ANSWER
    finally:
        # LiteLLM's flavour stays on, because it records nothing once it has been off.
        for flavour in set(flavours) - {"litellm"}:
            getattr(mlflow, flavour).autolog(disable=True)
    [trace] = search()
    assert trace.info.state == "OK"
    return trace, bill_since(earlier)


PYDANTIC_AI_CALL, LITELLM_CALL = "OpenAIChatModel.request", "litellm-completion"
CASES = {
    "openai": (["openai"], lambda: ask_with_tool(OpenAI().chat.completions.create), "Completions"),
    "openai streaming": (
        ["openai"],
        lambda: stream(OpenAI().chat.completions.create),
        "Completions",
    ),
    "anthropic": (["anthropic"], ask_claude, "Messages.create"),
    "pydantic-ai": (["pydantic_ai"], ask_agents, PYDANTIC_AI_CALL),
    "pydantic-ai streaming": (
        ["pydantic_ai"],
        lambda: asyncio.run(stream_from_agent()),
        PYDANTIC_AI_CALL,
    ),
    "pydantic-ai over openai": (["pydantic_ai", "openai"], ask_agents, "AsyncCompletions"),
    "litellm": (["litellm"], lambda: ask_with_tool(litellm.completion), LITELLM_CALL),
    "litellm streaming": (["litellm"], lambda: stream(litellm.completion), LITELLM_CALL),
    "litellm streaming claude": (
        ["litellm"],
        lambda: stream(litellm.completion, CLAUDE),
        LITELLM_CALL,
    ),
}


@pytest.mark.parametrize(("flavours", "ask", "model_span"), CASES.values(), ids=CASES)
def test_every_model_call_is_recorded(flavours, ask, model_span):
    trace, bill = traced(flavours, ask)

    calls = trace.search_spans(name=model_span)
    assert len(calls) == bill["calls"]
    assert QUESTION in str(calls[0].inputs)
    assert ANSWER in str(calls[-1].outputs)
    assert_tokens_are_billed(trace, bill)


def test_anthropic_streaming_is_recorded_without_usage():
    """The flavour ends its span before the stream is read, so no server can know the tokens."""
    trace, _bill = traced(["anthropic"], stream_from_claude)

    [call] = trace.search_spans(name="Messages.create")
    assert (call.span_type, call.inputs["stream"]) == ("CHAT_MODEL", True)
    assert trace.info.token_usage is None


@pytest.mark.spanloft_only
def test_a_call_that_two_flavours_record_side_by_side_counts_once():
    # The OpenAI client that LiteLLM has kept is bound to the unpatched method.
    litellm.in_memory_llm_clients_cache.flush_cache()

    trace, bill = traced(["litellm", "openai"], lambda: ask_with_tool(litellm.completion))

    assert [len(trace.search_spans(name=name)) for name in (LITELLM_CALL, "Completions")] == [2, 2]
    assert_tokens_are_billed(trace, bill)
