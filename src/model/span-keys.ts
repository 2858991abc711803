/** The span attributes that MLflow's SDKs write and its clients read. */
export const MLFLOW_KEYS = {
  traceId: "mlflow.traceRequestId",
  type: "mlflow.spanType",
  inputs: "mlflow.spanInputs",
  outputs: "mlflow.spanOutputs",
  tools: "mlflow.chat.tools",
  messageFormat: "mlflow.message.format",
  model: "mlflow.llm.model",
  provider: "mlflow.llm.provider",
  usage: "mlflow.chat.tokenUsage",
  cost: "mlflow.llm.cost",
  logLevel: "mlflow.spanLogLevel",
} as const;
