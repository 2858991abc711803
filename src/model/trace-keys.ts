// The tags and metadata of a trace that mean something to the server.

export const TAGS = {
  name: "mlflow.traceName",
  linkedPrompts: "mlflow.linkedPrompts",
  artifactLocation: "mlflow.artifactLocation",
  spansLocation: "mlflow.trace.spansLocation",
  archiveLocation: "mlflow.trace.archiveLocation",
  archivalFailure: "mlflow.trace.archivalFailure",
} as const;

/**
 * The server derives these tags from where a trace is stored. A client's values for them cannot be
 * trusted, since `mlflow.genai.evaluate` writes back ones that may be stale.
 */
export const STORAGE_TAGS: ReadonlySet<string> = new Set([
  TAGS.artifactLocation,
  TAGS.spansLocation,
  TAGS.archiveLocation,
  TAGS.archivalFailure,
]);

/** The experiment tags that say when its spans are archived. */
export const RETENTION_TAG = "mlflow.trace.archivalRetention";
export const ARCHIVE_NOW_TAG = "mlflow.trace.archiveNow";

/** MLflow's clients copy the start of the root span's inputs and outputs into this metadata. */
export const CONTENT_METADATA = {
  request: "mlflow.traceInputs",
  response: "mlflow.traceOutputs",
} as const;

export const METADATA = {
  schemaVersion: "mlflow.trace_schema.version",
  session: "mlflow.trace.session",
  user: "mlflow.trace.user",
  usage: "mlflow.trace.tokenUsage",
  cost: "mlflow.trace.cost",
  sourceRun: "mlflow.sourceRun",
  sizeStats: "mlflow.trace.sizeStats",
  finalized: "mlflow.trace.infoFinalized",
  incomplete: "spanloft.incomplete",
  unpricedCalls: "spanloft.unpricedCalls",
  callsWithoutUsage: "spanloft.callsWithoutUsage",
  duplicateOf: "spanloft.duplicateOf",
  unattributedTokens: "spanloft.unattributedTokens",
} as const;

/** The fields of a trace by which any metric can be grouped, besides its tags and metadata. */
export const TRACE_DIMENSIONS = ["user", "session", "service", "name", "status", "experiment_id"];
