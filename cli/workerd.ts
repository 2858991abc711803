// Miniflare is pinned to its last version for Node.js 20, and comes with an old workerd. Importing
// this file makes it run the current one, which is what Cloudflare runs.
import { createRequire } from "node:module";

const workerd: { default: string } = createRequire(import.meta.url)("workerd");

process.env.MINIFLARE_WORKERD_PATH = workerd.default;
