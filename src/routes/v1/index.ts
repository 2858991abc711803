import { z } from "zod";
import { archiveEndpoints } from "./archive.ts";
import { type Endpoint, endpoint, openApiDocument, routesOf } from "./endpoint.ts";
import { feedbackEndpoint } from "./feedback.ts";
import { otlpEndpoint } from "./otlp.ts";
import { priceEndpoints } from "./prices.ts";
import { sessionsEndpoint } from "./sessions.ts";
import { usageEndpoint } from "./usage.ts";

const endpoints: Endpoint[] = [
  feedbackEndpoint,
  sessionsEndpoint,
  otlpEndpoint,
  usageEndpoint,
  ...priceEndpoints,
  ...archiveEndpoints,
  endpoint({
    method: "get",
    path: "/openapi.json",
    summary: "This document",
    reply: z.looseObject({}),
    handle: async (c) => c.json(openApiDocument(endpoints)),
  }),
];

export const v1Routes = routesOf(endpoints);
