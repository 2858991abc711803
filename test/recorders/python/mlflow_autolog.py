"""The argument lists the flavours to switch on. The first also makes the calls."""

import sys

import mlflow
from common import QUESTION, ask_agents, ask_claude, ask_with_tool


@mlflow.trace(span_type="AGENT")
def ask(question):
    if flavours[0] == "openai":
        from openai import OpenAI

        return ask_with_tool(OpenAI().chat.completions.create)
    if flavours[0] == "litellm":
        import litellm

        return ask_with_tool(litellm.completion)
    return ask_claude()


flavours = sys.argv[1].split(",")
for flavour in flavours:
    getattr(mlflow, flavour).autolog()
ask_agents() if flavours[0] == "pydantic_ai" else ask(QUESTION)
