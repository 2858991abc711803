// Serves the configured bucket driver over HTTP, so that the contract runs on workerd.
import { Archive } from "../../src/bucket/archive.ts";

export default {
  async fetch(request, env) {
    const { key, range } = JSON.parse(new URL(request.url).searchParams.get("call"));
    const archive = new Archive(env);
    try {
      const location = { archiveUrl: archive.url, path: key };
      const body = Buffer.from(await request.arrayBuffer());
      if (request.method === "POST")
        return Response.json(await archive.list(archive.url, key, String(body)));
      if (request.method === "PUT") await archive.put(location, body);
      if (request.method === "DELETE") await archive.delete(location);
      const bytes = request.method === "GET" ? await archive.get(location, range) : "";
      return new Response(bytes, { status: bytes === undefined ? 404 : 200 });
    } catch (error) {
      return new Response(`${error.kind}: ${error.message}`, { status: 503 });
    }
  },
};
