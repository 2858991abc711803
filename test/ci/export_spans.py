"""Sends one trace of 200 spans of 8 KB through the stock exporter, and prints its ID."""

import secrets

from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

provider = TracerProvider()
provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
tracer = provider.get_tracer("crowding")

with tracer.start_as_current_span("root") as root:
    for _ in range(199):
        tracer.start_span("step", attributes={"text": secrets.token_hex(4096)}).end()

provider.shutdown()
print(f"{root.get_span_context().trace_id:032x}")
