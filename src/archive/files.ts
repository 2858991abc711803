import { Fault } from "../fault.ts";
import type { Services } from "../services.ts";
import { commitFile, listFiles, type Owner } from "../store/files.ts";
import { beginObject } from "../store/objects.ts";

// Attachments and artifacts go straight to the bucket. Nothing that a client chose is in their keys.

export async function writeFile(
  { db, archive }: Services,
  owner: Owner,
  name: string,
  bytes: Buffer,
): Promise<void> {
  const archiveUrl = archive.url;
  const bucket = await archive.open(archiveUrl);
  const path = `${owner.experimentId}/files/${crypto.randomUUID()}`;
  const object = { archiveUrl, path, size: bytes.length, createdMs: Date.now() };
  const objectId = await beginObject(db, { kind: "file", ...object });
  await bucket.put(path, bytes);
  await commitFile(db, owner, name, objectId);
}

export async function readFile(
  { db, archive }: Services,
  owner: Owner,
  name: string,
): Promise<Buffer> {
  const file = (await listFiles(db, owner, name)).find((each) => each.name === name);
  if (file === undefined) throw new Fault("notFound", `${owner.id} has no file '${name}'.`);
  const bytes = await (await archive.open(file.archiveUrl)).get(file.path);
  if (bytes !== undefined) return bytes;
  throw new Fault("unavailable", `The archive object ${file.archiveUrl}/${file.path} is missing.`);
}
