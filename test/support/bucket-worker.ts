// Serves the configured bucket driver over HTTP, so that the contract runs on workerd.
import { Archive } from "../../src/archive/archive.ts";

export default {
  async fetch(request, env) {
    const { key, range } = JSON.parse(new URL(request.url).searchParams.get("call"));
    const archive = new Archive(env);
    try {
      const bucket = await archive.open(archive.url);
      if (request.method === "PUT")
        await bucket.put(key, new Uint8Array(await request.arrayBuffer()));
      if (request.method === "DELETE") await bucket.delete(key);
      const bytes = request.method === "GET" ? await bucket.get(key, range) : "";
      return new Response(bytes, { status: bytes === undefined ? 404 : 200 });
    } catch (error) {
      return new Response(`${error.kind}: ${error.message}`, { status: 503 });
    }
  },
};
