import { z } from "zod";
import { archiveEndpoints } from "./archive.ts";
import { type Endpoint, endpoint, openApiDocument, routesOf } from "./endpoint.ts";
import { feedbackEndpoint } from "./feedback.ts";
import { keyEndpoints } from "./keys.ts";
import { otlpEndpoint } from "./otlp.ts";
import { policyEndpoints } from "./policy.ts";
import { priceEndpoints } from "./prices.ts";
import { sessionsEndpoint } from "./sessions.ts";
import { usageEndpoint } from "./usage.ts";

const endpoints: Endpoint[] = [
  feedbackEndpoint,
  sessionsEndpoint,
  otlpEndpoint,
  usageEndpoint,
  ...keyEndpoints,
  ...policyEndpoints,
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
