// Importing this file decides which workerd Miniflare runs, and how long it may live.
import { type ChildProcess, spawn } from "node:child_process";
import { subscribe } from "node:diagnostics_channel";
import { createRequire } from "node:module";

const workerd: { default: string } = createRequire(import.meta.url)("workerd");

// Miniflare is pinned to its last version for Node.js 20, and comes with an old workerd. This is
// the current one, which is what Cloudflare runs.
process.env.MINIFLARE_WORKERD_PATH = workerd.default;

// Miniflare does not say which process it started, but Node.js announces each one on this channel.
// On Windows, Node.js already ends its children when it ends.
if (process.platform !== "win32") {
  subscribe("child_process", (message) => {
    const child = (message as { process: ChildProcess }).process;
    child.once("spawn", () => child.spawnfile === workerd.default && endWithThisProcess(child));
  });
}

/**
 * After `kill -9` we can run no code, but the system still closes our pipes. So a shell waits on one
 * of them, and then kills the child. It is detached so that a Ctrl-C does not end it first.
 */
function endWithThisProcess(child: ChildProcess): void {
  const watchdog = spawn("/bin/sh", ["-c", `read -r line; kill -KILL ${child.pid}`], {
    stdio: ["pipe", "ignore", "ignore"],
    detached: true,
  });
  // The child's process ID may be given to another program once it has ended.
  child.once("exit", () => watchdog.kill());
}
