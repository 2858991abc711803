import { cors } from "hono/cors";
import { Fault } from "../fault.ts";
import { servicesOf } from "../services.ts";
import { corsOriginsOf } from "../settings.ts";
import { authenticate, checkRate } from "./auth.ts";
import { discardRest } from "./body.ts";
import { router } from "./context.ts";
import { respondToError } from "./errors.ts";
import { mlflowRoutes, outOfScope } from "./mlflow/index.ts";
import { otlpRoutes } from "./otlp.ts";
import { pageRoutes } from "./pages.ts";
import { checkPermitted } from "./permissions.ts";
import { V1 } from "./v1/endpoint.ts";
import { v1Routes } from "./v1/index.ts";

export const app = router();

app.use(async (c, next) => {
  await next();
  await discardRest(c.req.raw);
});

app.use((c, next) => {
  const origin = c.req.header("origin");
  if (origin === undefined || !corsOriginsOf(c.env).includes(origin)) return next();
  return cors({ origin, exposeHeaders: ["retry-after"], maxAge: 7200 })(c, next);
});

app.get("/health", (c) => c.text("OK"));
app.route("/", pageRoutes);

// Everything below this line needs a key, unknown paths included.
app.use(async (c, next) => {
  const services = servicesOf(c.env);
  const access = await authenticate(c, services.db);
  await checkRate(c, access);
  checkPermitted(c, access);
  c.set("access", access);
  c.set("services", { ...services, db: services.db.confine(access) });
  await next();
  if (!c.var.isStreaming) services.lease.release();
});

app.route("/", otlpRoutes);
app.route("/", mlflowRoutes);
app.route(V1, v1Routes);

app.notFound(({ req: { method, path } }) => {
  throw outOfScope(method, path) ?? new Fault("noRoute", `There is no route ${method} ${path}.`);
});
app.onError(respondToError);
