// Runs docs/nginx.conf in Debian's nginx, on loopback.
import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { get } from "node:https";
import { join } from "node:path";
import { Agent, fetch } from "undici";
import { expect, onTestFinished, test, vi } from "vitest";
import { launchChromium } from "../../bench/chromium.ts";
import { ROOT } from "../../cli/project.ts";
import { client, mlflowId, PROTOBUF, TRACES } from "../support/client.ts";
import { framed } from "../support/grpc.ts";
import { grpcClient } from "../support/grpc-client.ts";
import { freePort, launch, SERVE, scratchFolder, start } from "../support/launch.ts";
import { bodyOfSize, MiB } from "../support/rude-clients.ts";
import { span, traceId } from "../support/spans.ts";
import { button } from "./browser.ts";

/** Chromium takes any name under `localhost` for loopback. To Spanloft it is a foreign host. */
const NAME = "traces.localhost";
const KEY = "a-secret-key";
const AUTHORIZATION = { authorization: `Bearer ${KEY}` };

async function serveBehindNginx(variables = { SPANLOFT_ADMIN_KEY: KEY }) {
  const way = [...SERVE, "--host", "127.0.0.1", "--grpc-port", "0"];
  const server = await launch(scratchFolder(), variables, way);
  const [folder, port] = [scratchFolder(), await freePort()];
  const selfSigned = `req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out fullchain.pem
    -subj /CN=${NAME} -addext subjectAltName=DNS:${NAME}`;
  execFileSync("openssl", selfSigned.split(/\s+/), { cwd: folder, stdio: "ignore" });
  const site = readFileSync(join(ROOT, "docs/nginx.conf"), "utf8")
    .replace("listen 443", `listen 127.0.0.1:${port}`)
    .replace("traces.example.com", NAME)
    .replaceAll("/etc/ssl/spanloft", folder)
    .replace("http://127.0.0.1:4318", server.url)
    .replace("127.0.0.1:4317", /gRPC at http:\/\/(\S+)/.exec(server.welcome)[1]);
  const temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map(
    (kind) => `${kind}_temp_path ${kind};`,
  );
  const http = `http { access_log off; ${temporary.join(" ")}\n${site} }`;
  writeFileSync(join(folder, "nginx.conf"), `daemon off; pid nginx.pid; events {} ${http}`);
  const nginx = start("nginx", ["-p", folder, "-c", "nginx.conf", "-e", "stderr"]);
  onTestFinished(() => nginx.stop());

  const url = `https://${NAME}:${port}`;
  const tls = {
    ca: readFileSync(join(folder, "fullchain.pem")),
    servername: NAME,
    lookup: (_name, _options, found) => found(null, [{ address: "127.0.0.1", family: 4 }]),
  };
  const dispatcher = new Agent({ connect: tls });
  const keyless = (address, init) => fetch(new URL(address, url), { ...init, dispatcher });
  await vi.waitFor(() => keyless("/health"), 20_000);
  const api = client((path, init = {}) =>
    keyless(path, { ...init, headers: { ...AUTHORIZATION, ...init.headers } }),
  );
  return { url, tls, keyless, api };
}

test("large bodies, long URLs, refusals, upload URLs and gRPC get through", async () => {
  const { url, tls, keyless, api } = await serveBehindNginx();
  expect((await api.post(bodyOfSize(31 * MiB, 1), PROTOBUF)).status).toBe(200);
  expect(JSON.stringify(await api.trace()).length).toBeGreaterThan(31 * MiB);
  const refused = await api.post(bodyOfSize(33 * MiB, 2), PROTOBUF);
  expect([refused.status, await refused.text()]).toEqual([413, expect.stringContaining("32 MiB")]);
  const ids = Array.from({ length: 500 }, (_, at) => `trace_ids=${mlflowId(at + 2)}`);
  await api.ok("GET", `${TRACES}/batchGet?${ids.join("&")}`);

  const body = Buffer.alloc(5 * MiB, "image");
  const { uploadUrl } = await api.ok("POST", "/api/public/media", {
    traceId: traceId(1),
    contentLength: body.length,
    sha256Hash: createHash("sha256").update(body).digest("base64"),
  });
  expect(new URL(uploadUrl).origin).toBe(url);
  expect((await keyless(uploadUrl, { method: "PUT", body })).status).toBe(200);

  const { call } = grpcClient(url, {}, tls);
  expect((await call(framed(bodyOfSize(20 * MiB, 3)), AUTHORIZATION)).code).toBe(0);
  expect((await call(framed(bodyOfSize(33 * MiB, 4)), AUTHORIZATION)).code).toBe(8);
  expect((await call(framed(bodyOfSize(MiB, 5)))).code).toBe(16);
  expect((await api.find("")).sort()).toEqual([1, 3]);
});

test("a link to a trace leads through the sign-in, and never leaves the proxy's address", async () => {
  const { url, api } = await serveBehindNginx();
  await api.send([span({ name: "behind a proxy" })]);
  const browser = await launchChromium();
  onTestFinished(() => browser.close());
  const page = await browser.newPage({ ignoreHTTPSErrors: true });
  const origins = new Set();
  page.on("request", (request) => origins.add(new URL(request.url()).origin));

  await page.goto(`${url}/project/0/traces/${traceId(1)}`);
  await page.getByLabel("Key", { exact: true }).fill(KEY);
  await button(page, "Sign in").click();
  await page.getByText("behind a proxy").first().waitFor();
  expect(page.url()).toContain(`${url}/traces/${mlflowId(1)}`);
  await page.getByRole("link", { name: "Status" }).click();
  await page.getByRole("region", { name: "Backlog" }).waitFor();
  expect([...origins]).toEqual([url]);
});

test("the proxy does not open a server that was started without its key", async () => {
  const { url, tls, keyless } = await serveBehindNginx({});
  expect((await keyless("/version")).status).toBe(403);
  const posing = get(`${url}/version`, { ...tls, headers: { host: "localhost" } });
  expect((await once(posing, "response"))[0].resume().statusCode).toBe(421);
  expect((await grpcClient(url, {}, tls).call(framed(bodyOfSize(1, 1)))).code).toBe(7);
});
