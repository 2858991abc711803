from common import ask_agents, start_tracing
from pydantic_ai import Agent

start_tracing()
Agent.instrument_all()
ask_agents()
