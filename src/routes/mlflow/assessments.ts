import { Fault } from "../../fault.ts";
import {
  type Assessment,
  deleteAssessment,
  insertAssessment,
  loadAssessment,
  type NewAssessment,
  updateAssessment,
} from "../../store/assessments.ts";
import { type AppContext, router } from "../context.ts";
import { parseTraceId } from "../ids.ts";
import { bodyOf } from "../request.ts";
import { createRequest, toChange, toNewAssessment, updateRequest } from "./assessment-request.ts";
import { assessmentShape } from "./assessment-shape.ts";

export const assessmentRoutes = router();

assessmentRoutes.post("/", async (c) => {
  const nowMs = Date.now();
  const assessment = toNewAssessment(await bodyOf(c, createRequest), traceIdOf(c), nowMs);
  const stored = await insertAssessment(c.var.services.db, assessment, nowMs);
  if (stored === undefined) throw assessmentNotFound(c, assessment.overrides ?? "");
  if (!isRetryOf(stored, assessment)) {
    throw new Fault("exists", `Another assessment of this trace has the ID '${stored.id}'.`);
  }
  return respond(c, stored);
});

assessmentRoutes.get("/:id", async (c) => {
  const id = c.req.param("id");
  const stored = await loadAssessment(c.var.services.db, traceIdOf(c), id);
  if (stored === undefined) throw assessmentNotFound(c, id);
  return respond(c, stored);
});

assessmentRoutes.patch("/:id", async (c) => {
  const id = c.req.param("id");
  const change = toChange(await bodyOf(c, updateRequest), Date.now());
  const stored = await updateAssessment(c.var.services.db, traceIdOf(c), id, change);
  if (stored === undefined) throw assessmentNotFound(c, id);
  if (change.kind !== undefined && change.kind !== stored.kind) {
    throw new Fault(
      "invalid",
      `An assessment cannot change from ${stored.kind} to ${change.kind}.`,
    );
  }
  return respond(c, stored);
});

assessmentRoutes.delete("/:id", async (c) => {
  await deleteAssessment(c.var.services.db, traceIdOf(c), c.req.param("id"));
  return c.json({});
});

function traceIdOf(c: AppContext): string {
  return parseTraceId(c.req.param("traceId") ?? "");
}

function isRetryOf(stored: Assessment, sent: NewAssessment): boolean {
  const compared = ["name", "kind", "value", "spanId", "overrides", "rationale"] as const;
  return compared.every((key) => stored[key] === sent[key]);
}

function assessmentNotFound(c: AppContext, id: string): Fault {
  return new Fault("notFound", `Trace tr-${traceIdOf(c)} has no assessment with ID '${id}'.`);
}

function respond(c: AppContext, assessment: Assessment): Response {
  return c.json({ assessment: assessmentShape(assessment) });
}
