import { Fault } from "../fault.ts";
import { servicesOf } from "../services.ts";
import { authenticate } from "./auth.ts";
import { discardRest } from "./body.ts";
import { router } from "./context.ts";
import { respondToError } from "./errors.ts";
import { mlflowRoutes, outOfScope } from "./mlflow/index.ts";
import { otlpRoutes } from "./otlp.ts";
import { V1 } from "./v1/endpoint.ts";
import { v1Routes } from "./v1/index.ts";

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

app.route("/", otlpRoutes);
app.route("/", mlflowRoutes);
app.route(V1, v1Routes);

app.notFound(({ req: { method, path } }) => {
  throw outOfScope(method, path) ?? new Fault("noRoute", `There is no route ${method} ${path}.`);
});
app.onError(respondToError);
