import { Fault } from "../fault.ts";
import { servicesOf } from "../services.ts";
import { apiV1 } from "./api-v1.ts";
import { authenticate } from "./auth.ts";
import { discardRest } from "./body.ts";
import { router } from "./context.ts";
import { respondToError } from "./errors.ts";
import { assessmentRoutes } from "./mlflow/assessments.ts";
import { experimentRoutes } from "./mlflow/experiments.ts";
import { traceRoutes } from "./mlflow/traces.ts";
import { otlpRoutes } from "./otlp.ts";
import { priceRoutes } from "./prices.ts";
import { usageRoutes } from "./usage.ts";

/** The version of MLflow whose API is answered. */
const MLFLOW_VERSION = "3.17.2";

export const app = router();

app.use(async (c, next) => {
  await next();
  await discardRest(c.req.raw);
});

app.get("/health", (c) => c.text("OK"));

// Everything below this line needs a key, unknown paths included.
app.use(async (c, next) => {
  authenticate(c);
  c.set("services", servicesOf(c.env));
  await next();
});

app.get("/version", (c) => c.text(MLFLOW_VERSION));
app.route("/", otlpRoutes);
app.route("/api/v1", apiV1);
app.route("/api/v1", usageRoutes);
app.route("/api/v1/prices", priceRoutes);
app.route("/api/2.0/mlflow/experiments", experimentRoutes);
app.route("/api/3.0/mlflow/traces", traceRoutes);
app.route("/api/3.0/mlflow/traces/:traceId/assessments", assessmentRoutes);

app.notFound((c) =>
  respondToError(new Fault("noRoute", `There is no route ${c.req.method} ${c.req.path}.`), c),
);
app.onError(respondToError);
