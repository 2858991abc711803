import { Hono } from "hono";
import { cors } from "hono/cors";
import { matchedRoutes } from "hono/route";
import { Fault } from "../model/fault.ts";
import { KiB } from "../model/limits.ts";
import { corsOriginsOf } from "../model/settings.ts";
import { confine, openStorage } from "../store/storage.ts";
import { authenticate, checkRate } from "./auth.ts";
import { discardRest } from "./body.ts";
import type { AppEnv } from "./context.ts";
import { type Endpoint, runEndpoint } from "./endpoint.ts";
import { respondToError } from "./errors.ts";
import { mlflowEndpoints, outOfScope } from "./mlflow/index.ts";
import { otlpEndpoints } from "./otlp.ts";
import { pageRoutes } from "./pages.ts";
import { pace } from "./streaming.ts";
import { v1Endpoints } from "./v1/index.ts";

/** What the runtime and the router keep for a request, however small it is. */
const REQUEST_BYTES = 16 * KiB;

const ENDPOINT_BY_ROUTE = new Map<string, Endpoint>(
  [...otlpEndpoints, ...mlflowEndpoints, ...v1Endpoints].flatMap((endpoint) =>
    endpoint.routes.map((route) => [route, endpoint] as const),
  ),
);

export const app = new Hono<AppEnv>();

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
    const access = await authenticate(c, storage);
    await checkRate(c, access);
    // A route that was added without `endpoint` has no permission, and is left to the server's admin.
    const route = matchedRoutes(c).find(({ path }) => path !== "/*");
    const endpoint = route && ENDPOINT_BY_ROUTE.get(`${route.method} ${route.path}`);
    if (route) access.check(endpoint?.permission ?? "serverAdmin");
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

// Where two routes match a path, the one that is declared first answers.
for (const [route, endpoint] of ENDPOINT_BY_ROUTE) {
  const [method = "", path = ""] = route.split(" ");
  app.on(method, path, (c) => runEndpoint(c, endpoint));
}

app.notFound(({ req: { method, path } }) => {
  throw outOfScope(method, path) ?? new Fault("noRoute", `There is no route ${method} ${path}.`);
});
app.onError(respondToError);
