import { z } from "zod";
import { addAttachment } from "../../ingest/annotations.ts";
import { ingestTracesJson } from "../../ingest/traces-json.ts";
import { Fault } from "../../model/fault.ts";
import { limits, MiB } from "../../model/limits.ts";
import { type Owner, ownerNotFound } from "../../model/stored-object.ts";
import { decodeUtf8 } from "../../model/text.ts";
import { json } from "../../otlp/encodings.ts";
import { readFile } from "../../read/files.ts";
import { readTrace } from "../../read/traces.ts";
import { getRun } from "../../store/control/runs/runs.ts";
import { deleteFiles, listFiles, writeFile } from "../../store/files.ts";
import { type BodyLimit, readBody } from "../body.ts";
import { type AppContext, router } from "../context.ts";
import { message, queryOf } from "../request.ts";
import { respondWhole, respondWith } from "../streaming.ts";
import { printTracesJson } from "./traces-json-shape.ts";

const PROXY = "/mlflow-artifacts/artifacts";
const PATH = /^(\d{1,15})\/(?:traces\/(tr-[0-9a-f]{32})|([0-9a-f]{32}))\/artifacts(?:\/(.*))?$/s;
const ATTACHMENT = /^attachments\/[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}$/;
const SPANS_FILE = "traces.json";

/** A file is somebody's upload, so no browser may run it or guess its type. */
const FILE_HEADERS = {
  "content-type": "application/octet-stream",
  "content-disposition": "attachment",
  "content-security-policy": "sandbox; default-src 'none'",
  "x-content-type-options": "nosniff",
};

interface Place {
  owner: Owner;
  /** Within the owner's folder. */
  name: string;
  /** Set if the owner is a trace. */
  traceId: string | undefined;
}

const listRequest = message({ path: z.string().default("") });
const listOfRunRequest = message({ run_id: z.string(), path: z.string().default("") });

export const artifactRoutes = router();

artifactRoutes.get(PROXY, async (c) => {
  const { owner, name } = placeOf(c, queryOf(c, listRequest).path);
  return c.json({ files: await entriesOf(c, owner, name) });
});

artifactRoutes.get("/mlflow/artifacts/list", async (c) => {
  const { run_id, path } = queryOf(c, listOfRunRequest);
  const { id, experimentId } = await getRun(c.var.storage.control, run_id);
  const root = `${experimentId}/${id}/artifacts`;
  const { owner, name } = placeOf(c, `${root}/${path}`);
  const files = await entriesOf(c, owner, name, name && `${name}/`);
  return c.json({ root_uri: `mlflow-artifacts:/${root}`, files });
});

artifactRoutes.get(`${PROXY}/:path{.+}`, async (c) => {
  const { owner, name, traceId } = placeOf(c, c.req.param("path"));
  if (traceId === undefined || name !== SPANS_FILE) {
    return respondWhole(c, [await readFile(c.var.storage, owner, name)], {
      headers: FILE_HEADERS,
    });
  }
  const open = await readTrace(c.var.storage, traceId, { waits: true });
  if (open.trace.experimentId !== owner.experimentId) throw ownerNotFound(owner);
  // Python's search retries a 503 for each lost trace. At a 404 it warns, and goes on with the rest.
  return respondWith(c, printTracesJson(open), "application/json").catch((error) => {
    throw error instanceof Fault && error.kind === "lost"
      ? new Fault("notFound", error.message)
      : error;
  });
});

artifactRoutes.put(`${PROXY}/:path{.+}`, async (c) => {
  const { storage } = c.var;
  const { owner, name, traceId } = placeOf(c, c.req.param("path"));
  if (traceId !== undefined && name === SPANS_FILE) {
    const trace = { experimentId: owner.experimentId, traceId };
    const body = await readBody(c, bodyLimit(SPANS_FILE, json.maxBodyBytes, json.copies + 1));
    await ingestTracesJson(storage, trace, decodeUtf8(body));
  } else if (traceId === undefined ? name !== "" : ATTACHMENT.test(name)) {
    const body = await readBody(c, bodyLimit("A file", limits.fileBytes, 2));
    await (traceId === undefined ? writeFile : addAttachment)(storage, owner, name, body);
  } else {
    throw new Fault(
      "invalid",
      `A run's file needs a name. A trace's is ${SPANS_FILE} or attachments/<lower-case UUID>.`,
    );
  }
  return c.json({});
});

artifactRoutes.delete(`${PROXY}/:path{.+}`, async (c) => {
  const { owner, name, traceId } = placeOf(c, c.req.param("path"));
  if (traceId !== undefined && name === SPANS_FILE) {
    throw new Fault("invalid", `${SPANS_FILE} is built from the spans. Delete the trace instead.`);
  }
  await deleteFiles(c.var.storage, owner, name);
  return c.json({});
});

function bodyLimit(what: string, maxBytes: number, weight: number): BodyLimit {
  return { maxBytes, weight, refusal: `${what} may have at most ${maxBytes / MiB} MiB.` };
}

function placeOf(c: AppContext, path: string): Place {
  const [, experiment, trace, run, rest = ""] = PATH.exec(path) ?? [];
  const parts = rest.split("/").filter((part) => part !== "" && part !== ".");
  const name = parts.join("/");
  const id = trace ?? run;
  // Clients save a file under its name, so none may lead out of a folder.
  if (id === undefined || parts.includes("..") || /[\\\p{Cc}]/u.test(name)) {
    throw new Fault(
      "invalid",
      "An artifact's path must be under <experiment>/traces/<trace ID>/artifacts or " +
        "<experiment>/<run ID>/artifacts, without '..' or a backslash.",
    );
  }
  if (name.length > limits.nameChars) {
    throw new Fault("invalid", `A file's name may have at most ${limits.nameChars} characters.`);
  }
  return {
    owner: { experimentId: c.var.access.reach(Number(experiment)), id },
    name,
    traceId: trace?.slice(3),
  };
}

/** What lies directly in a folder. A file has no entries, which is how clients know it for one. */
async function entriesOf(
  c: AppContext,
  owner: Owner,
  folder: string,
  prefix = "",
): Promise<object[]> {
  const entries = new Map<string, object>();
  for (const { name, size } of await listFiles(c.var.storage, owner, folder)) {
    const [first, deeper] = name.slice(folder ? folder.length + 1 : 0).split("/");
    if (!first) continue;
    const isFolder = deeper !== undefined;
    entries.set(first, {
      path: prefix + first,
      is_dir: isFolder,
      file_size: isFolder ? undefined : size,
    });
  }
  return [...entries.values()];
}
