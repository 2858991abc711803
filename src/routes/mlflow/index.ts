import { Fault } from "../../model/fault.ts";
import { router } from "../context.ts";
import { artifactRoutes } from "./artifacts.ts";
import { assessmentRoutes } from "./assessments.ts";
import { experimentRoutes } from "./experiments.ts";
import { metricRoutes } from "./metrics.ts";
import { runRoutes } from "./runs.ts";
import { searchRoutes } from "./search.ts";
import { startTraceRoutes } from "./start-trace.ts";
import { traceEditRoutes } from "./trace-edits.ts";
import { traceRoutes } from "./traces.ts";

/** The version of MLflow whose API is answered. */
const MLFLOW_VERSION = "3.17.2";

const SERVER_INFO = {
  store_type: "SqlStore",
  workspaces_enabled: false,
  trace_archival_enabled: true,
  // Clients would otherwise go to the bucket themselves.
  multipart_uploads_enabled: false,
  multipart_downloads_enabled: false,
};

const TRACES = "/api/3.0/mlflow/traces";

export const mlflowRoutes = router()
  .get("/version", (c) => c.text(MLFLOW_VERSION))
  .get("/api/3.0/mlflow/server-info", (c) => c.json(SERVER_INFO))
  // Listing a run's artifacts asks for its logged models too, and fails unless that is answered.
  .post("/api/2.0/mlflow/logged-models/search", (c) => c.json({}))
  .route("/api/2.0", artifactRoutes)
  .route("/api/2.0/mlflow", runRoutes)
  .route("/api/2.0/mlflow/experiments", experimentRoutes)
  .route("/api/2.0/mlflow/traces", traceEditRoutes)
  .route(TRACES, traceEditRoutes)
  .route(TRACES, startTraceRoutes)
  .route(TRACES, searchRoutes)
  .route(TRACES, metricRoutes)
  .route(TRACES, traceRoutes)
  .route(`${TRACES}/:traceId/assessments`, assessmentRoutes);

const MLFLOW_PATH = /^\/(?:graphql$|gateway\/|(?:ajax-)?api\/\d\.\d\/mlflow)/;

/** Not a 404, which sends clients to older routes, nor a status that they retry for minutes. */
export function outOfScope(method: string, path: string): Fault | undefined {
  if (!MLFLOW_PATH.test(path)) return undefined;
  return new Fault(
    "outOfScope",
    `Spanloft stores traces only, with their experiments and runs. It has no ${method} ${path}.`,
  );
}
