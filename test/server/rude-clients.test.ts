/** @module-tag long */
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { mlflowId, TRACES } from "../support/client.ts";
import { bodyOfSize, MiB, serveRudeClients, until } from "../support/rude-clients.ts";
import { span } from "../support/spans.ts";

test("readers that hang up leave no memory counted", async () => {
  const { download, storeLarge, statusOf } = await serveRudeClients();
  await storeLarge(1);
  for (let reader = 0; reader < 4; reader++) {
    const socket = await download(1);
    expect(String(socket.read(12))).toBe("HTTP/1.1 200");
    socket.destroy();
  }
  expect(await statusOf(20 * MiB, 2)).toBe(200);
});

test("uploads that are reset, or only announced, leave room for others", async () => {
  const { upload, statusOf } = await serveRudeClients();
  for (let sender = 0; sender < 3; sender++) {
    (await upload(Buffer.alloc(12 * MiB), 30 * MiB)).resetAndDestroy();
  }
  for (let sender = 0; sender < 20; sender++) await upload(Buffer.alloc(1), 16 * MiB);
  expect(await statusOf(20 * MiB, 1)).toBe(200);
});

test("a write whose sender is reset while D1 is slow is stored, and frees its memory", async () => {
  const { api, upload, statusOf } = await serveRudeClients();
  const body = bodyOfSize(25 * MiB, 1);
  const socket = await upload(body, body.length, { "x-d1-delay": 300 });
  await until(async () => (await api.ok("GET", "/d1-calls")) > 0);
  socket.resetAndDestroy();
  expect(await statusOf(25 * MiB, 2)).toBe(200);
  expect((await api.call("GET", `${TRACES}/${mlflowId(1)}`)).status).toBe(200);
});

test("a body that ends before its announced length is not stored", async () => {
  const { api, upload } = await serveRudeClients();
  const whole = bodyOfSize(100, 1);
  await once((await upload(whole, 2 * whole.length)).end().resume(), "close");
  await api.send([span({ trace: 2 })]);
  expect(await api.find("")).toEqual([2]);
});

test("a refusal waits for a sender that is still sending quickly", async () => {
  const { upload } = await serveRudeClients();
  const piece = Buffer.alloc(4 * MiB);
  const socket = await upload(piece, 9 * piece.length);
  for (let sent = 1; sent < 9; sent++) {
    await sleep(200);
    expect(await new Promise((written) => socket.write(piece, written))).toBeFalsy();
  }
  expect(String((await once(socket, "data"))[0])).toMatch(/^HTTP\/1.1 413/);
});

test.each([
  ["slowly", 1024, 20],
  ["without end", MiB, 100],
])("a refused sender that sends %s is cut off", async (_, pieceBytes, mostPieces) => {
  const { upload } = await serveRudeClients();
  const piece = Buffer.alloc(pieceBytes);
  const socket = (await upload(piece, 2 ** 40)).resume();
  for (let sent = 1; sent < mostPieces && !socket.destroyed; sent++) {
    socket.write(piece);
    await sleep(200);
  }
  expect(socket.destroyed).toBe(true);
});
