import { cors } from "hono/cors";
import { Fault } from "../model/fault.ts";
import { KiB } from "../model/limits.ts";
import { corsOriginsOf } from "../model/settings.ts";
import { confine, openStorage } from "../store/storage.ts";
import { authenticate, checkRate } from "./auth.ts";
import { discardRest } from "./body.ts";
import { router } from "./context.ts";
import { respondToError } from "./errors.ts";
import { mlflowRoutes, outOfScope } from "./mlflow/index.ts";
import { otlpRoutes } from "./otlp.ts";
import { pageRoutes } from "./pages.ts";
import { checkPermitted } from "./permissions.ts";
import { pace } from "./streaming.ts";
import { V1 } from "./v1/endpoint.ts";
import { v1Routes } from "./v1/index.ts";

/** What the runtime and the router keep for a request, however small it is. */
const REQUEST_BYTES = 16 * KiB;

export const app = router();

app.use(async (c, next) => {
  const handled = next();
  // The runtime would otherwise drop the handler when its client goes. A write that has its body
  // would then be lost, and the memory that it held would stay counted.
  c.executionCtx.waitUntil(handled);
  await handled;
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
  const storage = openStorage(c.env);
  try {
    const access = await authenticate(c, storage.control);
    await checkRate(c, access);
    checkPermitted(c, access);
    await storage.lease.hold("request", REQUEST_BYTES);
    c.set("access", access);
    c.set("storage", confine(storage, access));
    await next();
    if (c.var.sending === undefined) await pace(c);
  } finally {
    const release = (): void => storage.lease.release();
    if (c.var.sending === undefined) release();
    else c.executionCtx.waitUntil(c.var.sending.then(release));
  }
});

app.route("/", otlpRoutes);
app.route("/", mlflowRoutes);
app.route(V1, v1Routes);

app.notFound(({ req: { method, path } }) => {
  throw outOfScope(method, path) ?? new Fault("noRoute", `There is no route ${method} ${path}.`);
});
app.onError(respondToError);
