import { limits } from "../model/limits.ts";
import { MLFLOW_KEYS } from "../model/span-keys.ts";
import { cut } from "../model/text.ts";
import type { Span } from "../otlp/span.ts";
import { asText } from "../translate/values.ts";

/**
 * A flavour is one of MLflow's integrations, such as `mlflow.openai`. Not all of their spans say
 * which one made them, so these are recognised by the names that they give their spans.
 */
const FLAVOUR_BY_NAME: [RegExp, string][] = [
  [/^litellm-/, "litellm"],
  [/^(?:Async)?(?:Completions|Embeddings|Responses|Images)$/, "openai"],
  [/^(?:Async)?Messages\.create$/, "anthropic"],
  [/^(?:Agent\.run\w*|\w+Model\.request|MCPToolset\.\w+)$/, "pydantic_ai"],
];

/**
 * Names the instrumentation that made a span, which is what a policy approves. That is normally the
 * span's instrumentation scope. MLflow's SDKs use no scope of their own for each integration, so
 * their spans are named `mlflow` or `mlflow.<flavour>`.
 */
export function sourceOf(span: Span): string {
  const scopeName = span.scope.name;
  const isMlflows = span.attributes.has(MLFLOW_KEYS.traceId) && /^(?:$|mlflow)/.test(scopeName);
  if (!isMlflows) return cut(scopeName, limits.keyChars) || "unknown";
  const flavour = flavourOf(span);
  return flavour === undefined ? "mlflow" : `mlflow.${flavour}`;
}

function flavourOf({ name, attributes }: Span): string | undefined {
  // Only the `@mlflow.trace` decorator sets this attribute, so the span is of the app's own code.
  if (attributes.has("mlflow.spanFunctionName")) return undefined;
  if (attributes.has("litellm_call_id")) return "litellm";
  const named = FLAVOUR_BY_NAME.find(([names]) => names.test(name));
  return named?.[1] ?? asText(attributes.get(MLFLOW_KEYS.messageFormat), 50);
}
