import { matchedRoutes } from "hono/route";
import { Fault } from "../model/fault.ts";
import type { Access, Need } from "./access.ts";
import type { AppContext } from "./context.ts";

// Who may call what. A route that is not listed is for an admin key that reaches every experiment,
// so a new one is closed until it is named here. The handlers keep a key within its experiment.

const V2 = "/api/2.0/mlflow";
const V3 = "/api/3.0/mlflow";
const FILES = "/api/2.0/mlflow-artifacts/artifacts";
const ASSESSMENTS = `${V3}/traces/:traceId/assessments`;

const under = (prefix: string, names: string): string[] =>
  names.split(" ").map((name) => `${prefix}/${name}`);
const inBoth = (method: string, names: string): string[] =>
  [V2, V3].flatMap((root) => under(`${method} ${root}/traces`, names));

/** Any one of the needs opens the routes beside them. */
const TABLE: [needs: Need[], routes: string[]][] = [
  [
    ["ingest", "feedback", "read"],
    ["GET /version", `GET ${V3}/server-info`, "GET /api/v1/openapi.json", "GET /api/v1/me"],
  ],
  [
    ["ingest"],
    [
      ...["POST", "ALL"].flatMap((method) => under(`${method} /v1`, "traces logs metrics")),
      `POST ${V3}/traces`,
      `PUT ${FILES}/:path{.+}`,
      `POST ${V2}/experiments/create`,
      ...inBoth("PATCH", ":traceId/tags"),
      ...inBoth("POST", "link-to-run link-prompts"),
      ...under(
        `POST ${V2}/runs`,
        "create update set-tag log-parameter log-metric log-batch log-inputs",
      ),
    ],
  ],
  // MLflow's clients call these while they log. Without `read`, the answers hold no content.
  [
    ["ingest", "read"],
    [
      ...under(`GET ${V2}`, "experiments/get experiments/get-by-name runs/get"),
      `GET ${V3}/traces/:traceId`,
    ],
  ],
  [
    ["ingest", "feedback"],
    ["POST /api/v1/feedback", `POST ${ASSESSMENTS}`],
  ],
  [
    ["read"],
    [
      ...under(`GET ${V3}/traces`, "get batchGet"),
      ...under(
        `POST ${V3}/traces`,
        "batchGet batchGetInfos search metrics calculate-filter-correlation",
      ),
      ...under(`GET ${V2}`, "experiments/search metrics/get-history artifacts/list"),
      ...under(`POST ${V2}`, "experiments/search runs/search logged-models/search"),
      ...under("GET /api/v1", "sessions traces/:traceId/otlp traces/:traceId/usage prices"),
      `GET ${ASSESSMENTS}/:id`,
      `GET ${FILES}`,
      `GET ${FILES}/:path{.+}`,
    ],
  ],
  [
    ["edit"],
    [
      `PATCH ${ASSESSMENTS}/:id`,
      `DELETE ${ASSESSMENTS}/:id`,
      ...inBoth("DELETE", ":traceId/tags"),
      `POST ${V2}/runs/delete-tag`,
    ],
  ],
  [
    ["admin"],
    [
      ...inBoth("POST", "delete-traces"),
      ...under(`POST ${V2}/runs`, "delete restore"),
      ...under(
        `POST ${V2}/experiments`,
        "update delete restore set-experiment-tag delete-experiment-tag",
      ),
      ...["GET", "PUT", "DELETE"].map(
        (method) => `${method} /api/v1/experiments/:experimentId/policy`,
      ),
      `DELETE ${FILES}/:path{.+}`,
    ],
  ],
];

const NEEDS = new Map(TABLE.flatMap(([needs, routes]) => routes.map((route) => [route, needs])));

export function checkPermitted(c: AppContext, access: Access): void {
  const route = matchedRoutes(c).find(({ path }) => path !== "/*");
  if (route === undefined) return;
  const needs = NEEDS.get(`${route.method} ${route.path}`);
  if (
    needs?.some((need) => access.has(need)) ??
    (access.has("admin") && access.experimentId === undefined)
  )
    return;
  const scopes = needs?.join(" or ").replace("edit", "read, and ingest or feedback");
  throw new Fault(
    "forbidden",
    `This needs a key with the scope ${scopes ?? "admin, for all experiments"}.`,
  );
}
