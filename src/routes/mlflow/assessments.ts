import { addAssessments, changeAssessment } from "../../ingest/annotations.ts";
import { type Assessment, assessmentNotFound } from "../../model/assessment.ts";
import { Fault } from "../../model/fault.ts";
import { explainRefusal } from "../../store/volume/annotations/add-assessments.ts";
import { deleteAssessment, loadAssessment } from "../../store/volume/annotations/assessments.ts";
import { type AppContext, router } from "../context.ts";
import { traceIdOf } from "../ids.ts";
import { bodyOf, message } from "../request.ts";
import { newAssessment, toChange, toNewAssessment, updateRequest } from "./assessment-request.ts";
import { assessmentShape } from "./assessment-shape.ts";

const createRequest = message({ assessment: newAssessment });

export const assessmentRoutes = router();

assessmentRoutes.post("/", async (c) => {
  const nowMs = Date.now();
  const { assessment } = await bodyOf(c, createRequest);
  const sent = toNewAssessment(assessment, traceIdOf(c), nowMs);
  const { access, storage } = c.var;
  access.checkMayAdd([sent]);
  const options = { allowance: access.allowance, readsBack: access.has("read") };
  const { refused, stored } = await addAssessments(storage, [sent], options);
  if (refused[0]) throw explainRefusal(refused[0]);
  // After a retry the stored one may have been edited, which a key that cannot read must not see.
  return respond(c, stored ?? { ...sent, chain: "", valid: true });
});

assessmentRoutes.get("/:id", async (c) => {
  const id = c.req.param("id");
  const stored = await loadAssessment(c.var.storage.volume, traceIdOf(c), id);
  if (stored === undefined) throw assessmentNotFound(traceIdOf(c), id);
  return respond(c, stored);
});

assessmentRoutes.patch("/:id", async (c) => {
  const id = c.req.param("id");
  const change = toChange(await bodyOf(c, updateRequest), Date.now());
  const stored = await changeAssessment(c.var.storage, traceIdOf(c), id, change);
  if (stored === undefined) throw assessmentNotFound(traceIdOf(c), id);
  if (change.kind !== undefined && change.kind !== stored.kind) {
    throw new Fault(
      "invalid",
      `An assessment cannot change from ${stored.kind} to ${change.kind}.`,
    );
  }
  return respond(c, stored);
});

assessmentRoutes.delete("/:id", async (c) => {
  await deleteAssessment(c.var.storage.volume, traceIdOf(c), c.req.param("id"));
  return c.json({});
});

function respond(c: AppContext, assessment: Assessment): Response {
  return c.json({ assessment: assessmentShape(assessment) });
}
