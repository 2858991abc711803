import { OpenApiGeneratorV31, type RouteConfig } from "@asteasolutions/zod-to-openapi";
import { z } from "zod";
import { type AppContext, router } from "../context.ts";
import { bodyOf, queryOf } from "../request.ts";

/** A route under `/api/v1`. The shapes that check its requests also describe it in OpenAPI. */
export interface Endpoint<Query = unknown, Body = unknown, Reply = unknown> {
  method: "get" | "post" | "put" | "delete";
  /** With parameters as `{name}`. */
  path: string;
  summary: string;
  query?: z.ZodType<Query>;
  body?: z.ZodType<Body>;
  reply: z.ZodType<Reply>;
  handle(c: AppContext, request: { query: Query; body: Body }): Promise<NoInfer<Reply> | Response>;
}

export const V1 = "/api/v1";

const error = z.object({ error_code: z.string(), message: z.string() });

/** Only gives the handler its types. */
export function endpoint<Query, Body, Reply>(described: Endpoint<Query, Body, Reply>): Endpoint {
  return described;
}

export function routesOf(endpoints: Endpoint[]): ReturnType<typeof router> {
  const routes = router();
  for (const { method, path, query, body, handle } of endpoints) {
    routes.on(method.toUpperCase(), path.replace(/\{(\w+)\}/g, ":$1"), async (c) => {
      const request = { query: query && queryOf(c, query), body: body && (await bodyOf(c, body)) };
      const reply = await handle(c, request);
      return reply instanceof Response ? reply : Response.json(reply);
    });
  }
  return routes;
}

export function openApiDocument(endpoints: Endpoint[]): object {
  const routes = endpoints.map((each) => ({ type: "route" as const, route: describe(each) }));
  const key = { type: "http", scheme: "bearer" } as const;
  return new OpenApiGeneratorV31([
    ...routes,
    { type: "component", componentType: "securitySchemes", name: "key", component: key },
  ]).generateDocument({
    openapi: "3.1.0",
    info: { title: "Spanloft", version: "1" },
    security: [{ key: [] }],
  });
}

function describe({ method, path, summary, query, body, reply }: Endpoint): RouteConfig {
  const json = (schema: z.ZodType) => ({ "application/json": { schema } });
  const parameters = Array.from(path.matchAll(/\{(\w+)\}/g), ([, name]) => [name, z.string()]);
  return {
    method,
    path: V1 + path,
    summary,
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
