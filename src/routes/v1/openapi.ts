import { OpenApiGeneratorV31, type RouteConfig } from "@asteasolutions/zod-to-openapi";
import { z } from "zod";
import { describePermission } from "../access.ts";
import type { Endpoint, Route } from "../endpoint.ts";

const error = z.object({ error_code: z.string(), message: z.string() });

export function openApiDocument(endpoints: Endpoint[]): object {
  const operations = endpoints.flatMap((each) => each.routes.map((route) => describe(route, each)));
  const key = { type: "http", scheme: "bearer" } as const;
  return new OpenApiGeneratorV31([
    ...operations.map((route) => ({ type: "route" as const, route })),
    { type: "component", componentType: "securitySchemes", name: "key", component: key },
  ]).generateDocument({
    openapi: "3.1.0",
    info: { title: "Spanloft", version: "1" },
    security: [{ key: [] }],
  });
}

function describe(route: Route, endpoint: Endpoint): RouteConfig {
  const { permission, summary, query, body, reply = z.object({}) } = endpoint;
  const [method = "", path = ""] = route.split(" ");
  const json = (schema: z.ZodType) => ({ "application/json": { schema } });
  const parameters = Array.from(path.matchAll(/:(\w+)/g), ([, name]) => [name, z.string()]);
  return {
    method: method.toLowerCase() as RouteConfig["method"],
    path: path.replace(/:(\w+)/g, "{$1}"),
    summary,
    description: describePermission(permission),
    request: {
      params: z.object(Object.fromEntries(parameters)),
      ...(query && { query: query as z.ZodObject }),
      ...(body && { body: { required: true, content: json(body) } }),
    },
    responses: {
      200: { description: "Done.", content: json(reply) },
      default: { description: "Refused. Only a 503 is worth a retry.", content: json(error) },
    },
  };
}
