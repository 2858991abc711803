import { Fault } from "../fault.ts";
import type { Services } from "../services.ts";
import { commitFile, fileFamily, listFiles, type Owner } from "../store/files.ts";
import { beginUpload } from "../store/objects.ts";
import { damageOf, reportDamage } from "./damage.ts";

// Attachments and artifacts go straight to the bucket. Nothing that a client chose is in their keys.

export async function writeFile(
  { db, archive }: Services,
  owner: Owner,
  name: string,
  bytes: Buffer,
): Promise<void> {
  await db.checkRoom();
  const location = { archiveUrl: archive.url, path: `files/${crypto.randomUUID()}` };
  const family = fileFamily(owner.id, name);
  const id = await beginUpload(db, { kind: "file", family, ...location }, Date.now());
  await archive.put(location, bytes);
  await commitFile(db, owner, { id, size: bytes.length });
}

export async function readFile(services: Services, owner: Owner, name: string): Promise<Buffer> {
  const { db, archive, lease } = services;
  // A file that is gone may just have been replaced or deleted, and is then looked up again.
  for (;;) {
    const file = (await listFiles(db, owner, name)).find((each) => each.name === name);
    if (file === undefined) throw new Fault("notFound", `${owner.id} has no file '${name}'.`);
    await lease.hold("answer", file.size);
    const bytes = await archive.get(file);
    const damage = damageOf(bytes, file.size);
    if (damage === undefined) return bytes as Buffer;
    const fault = await reportDamage(services, file, damage);
    if (fault) throw fault;
  }
}
