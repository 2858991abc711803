import { proseWriter, seededRandom } from "../prose.ts";

type Attributes = Record<string, string | number>;

export type Source = Record<"resource" | "scope", object>;

export interface JsonSpan {
  traceId: string;
  spanId: string;
  /** What the span is sent under, if not the usual resource and scope. */
  source?: Source;
}

const ERROR_SHARE = 0.02;
const TRACES_PER_SESSION = 3;

/** Makes the spans of one trace after another, the same ones for the same seed. */
export class Recorder {
  readonly random: () => number;
  readonly prose: (chars: number) => string;
  /** The system prompt, with which every model call of an agent starts. */
  readonly instructions: string;
  private session: Attributes = {};
  private trace = { traceId: "", rootId: "", startMs: 0 };
  private clockMs = 0;

  constructor(seed: number) {
    this.random = seededRandom(seed);
    this.prose = proseWriter(this.random);
    this.instructions = this.prose(500);
  }

  get startMs(): number {
    return this.trace.startMs;
  }

  id(bytes: number): string {
    return Buffer.from(Array.from({ length: bytes }, () => this.random() * 256)).toString("hex");
  }

  begin(startMs: number): void {
    this.trace = { traceId: this.id(16), rootId: this.id(8), startMs };
    this.clockMs = startMs;
    if (this.random() * TRACES_PER_SESSION < 1 || !("user.id" in this.session)) {
      this.session = { "session.id": this.id(8), "user.id": `user-${this.id(2)}` };
    }
  }

  child(name: string, attributes: Attributes): JsonSpan {
    const own = { spanId: this.id(8), parentSpanId: this.trace.rootId, status: { code: 1 } };
    return { ...this.span(name, this.clockMs, attributes), ...own };
  }

  /** Makes the root span. Call it after the children, since in a real SDK the root ends last. */
  root(name: string, attributes: Attributes): JsonSpan {
    const own = {
      spanId: this.trace.rootId,
      status: { code: this.random() < ERROR_SHARE ? 2 : 1 },
    };
    return { ...this.span(name, this.trace.startMs, { ...this.session, ...attributes }), ...own };
  }

  private span(name: string, startMs: number, attributes: Attributes): { traceId: string } {
    this.clockMs += Math.ceil(this.random() * 900);
    const nanos = (ms: number): string =>
      String(BigInt(ms) * 1_000_000n + BigInt(Math.floor(this.random() * 1e6)));
    const times = { startTimeUnixNano: nanos(startMs), endTimeUnixNano: nanos(this.clockMs) };
    const rest = { name, kind: 1, ...times, attributes: keyValues(attributes) };
    return { traceId: this.trace.traceId, ...rest };
  }
}

const RESOURCE = {
  attributes: keyValues({
    "service.name": "assistant",
    "service.version": "1.4.2",
    "deployment.environment.name": "production",
    "telemetry.sdk.name": "opentelemetry",
    "telemetry.sdk.language": "python",
    "telemetry.sdk.version": "1.44.0",
  }),
};

const USUAL_SOURCE: Source = { resource: RESOURCE, scope: { name: "agent" } };

export function requestJson(all: JsonSpan[]): string {
  const bySource = new Map<Source, object[]>();
  for (const { source = USUAL_SOURCE, ...span } of all) {
    if (!bySource.get(source)?.push(span)) bySource.set(source, [span]);
  }
  const resourceSpans = Array.from(bySource, ([{ resource, scope }, spans]) => ({
    resource,
    scopeSpans: [{ scope, spans }],
  }));
  return JSON.stringify({ resourceSpans });
}

function keyValues(attributes: Attributes): object[] {
  return Object.entries(attributes).map(([key, value]) => ({
    key,
    value: typeof value === "string" ? { stringValue: value } : { intValue: value },
  }));
}
