"""Sends a model call and its message through the stock gRPC exporters, and prints the trace's ID.

The exporters take their settings from the environment, and what they log goes to standard output.
"""

import logging
import secrets
import sys

from opentelemetry.exporter.otlp.proto.grpc._log_exporter import OTLPLogExporter
from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk._logs import LoggerProvider
from opentelemetry.sdk._logs.export import BatchLogRecordProcessor
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

logging.basicConfig(stream=sys.stdout)
# The exporters hide a line that is like the last one, but only until the clock reaches a multiple
# of 20 seconds. Without that filter, what they log does not depend on the time.
logging.getLogger("opentelemetry.exporter.otlp.proto.grpc.exporter").filters.clear()
traces = TracerProvider()
traces.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
logs = LoggerProvider()
logs.add_log_record_processor(BatchLogRecordProcessor(OTLPLogExporter()))
tracer = traces.get_tracer("grpc")

with tracer.start_as_current_span("chat", attributes={"gen_ai.operation.name": "chat"}) as root:
    logs.get_logger("grpc").emit(event_name="gen_ai.user.message", body={"content": "Grüß Gott"})
    # Together these are past the 4 MiB that gRPC servers usually take.
    for _ in range(5):
        tracer.start_span("step", attributes={"text": secrets.token_hex(500_000)}).end()

traces.shutdown()
logs.shutdown()
print(f"{root.get_span_context().trace_id:032x}")
