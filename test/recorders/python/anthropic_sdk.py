"""Anthropic's client traces itself once there is a tracer provider."""

from common import ask_claude, start_tracing

with start_tracing().start_as_current_span("ask"):
    ask_claude()
