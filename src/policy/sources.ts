import { limits } from "../model/limits.ts";
import { MLFLOW_KEYS } from "../model/span-keys.ts";
import { cut } from "../model/text.ts";
import type { Span } from "../otlp/span.ts";
import { asText } from "../translate/values.ts";

/** The names that a flavour gives its spans, for those that have no message format. */
const FLAVOUR_BY_NAME: [RegExp, string][] = [
  [/^litellm-/, "litellm"],
  [/^(?:Async)?(?:Completions|Embeddings|Responses|Images)$/, "openai"],
  [/^(?:Async)?Messages\.create$/, "anthropic"],
  [/^(?:Agent\.run\w*|\w+Model\.request|MCPToolset\.\w+)$/, "pydantic_ai"],
];

/** What made a span: its instrumentation scope, or for MLflow's SDKs, which name none, a flavour. */
export function sourceOf(span: Span): string {
  const scopeName = span.scope.name;
  const isMlflows = span.attributes.has(MLFLOW_KEYS.traceId) && /^(?:$|mlflow)/.test(scopeName);
  if (!isMlflows) return cut(scopeName, limits.keyChars) || "unknown";
  const flavour = flavourOf(span);
  return flavour === undefined ? "mlflow" : `mlflow.${flavour}`;
}

function flavourOf({ name, attributes }: Span): string | undefined {
  // Only `@mlflow.trace` sets this, on a function of the app's.
  if (attributes.has("mlflow.spanFunctionName")) return undefined;
  if (attributes.has("litellm_call_id")) return "litellm";
  const named = FLAVOUR_BY_NAME.find(([names]) => names.test(name));
  return named?.[1] ?? asText(attributes.get(MLFLOW_KEYS.messageFormat), 50);
}
