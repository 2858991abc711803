import type { Arguments, Command } from "./command.ts";
import { savedDeployments } from "./deploy/saved.ts";
import { headerValue, parseHttpUrl, Remote } from "./http.ts";
import { note } from "./terminal.ts";

export const DEFAULT_PORT = 4318;

/** Gives a command the `--url` option, which `connect` reads. */
export function withUrlOption(command: Command): Command {
  const help = "the server (default: SPANLOFT_URL, else the last deployed, else local)";
  return { ...command, options: { ...command.options, url: { value: "URL", help } } };
}

/** Chooses the Spanloft server that a command works on, and the key to send to it. */
export function connect(args: Arguments): Remote {
  const { SPANLOFT_URL, SPANLOFT_KEY, SPANLOFT_ADMIN_KEY } = process.env;
  const deployments = savedDeployments();
  const named = args.text("url") ?? (SPANLOFT_URL?.trim() || undefined);
  const deployed = deployments.findLast(({ url }) => url)?.url;
  if (named === undefined && deployed) note(`Using ${deployed}`);
  const url = parseHttpUrl(
    named ?? deployed ?? `http://127.0.0.1:${DEFAULT_PORT}`,
    args.text("url") ? "--url" : "SPANLOFT_URL",
  );
  // A saved key goes only to the server that it was made for.
  const savedKey = deployments.findLast((each) => each.url === url)?.adminKey;
  const key = SPANLOFT_KEY?.trim() || SPANLOFT_ADMIN_KEY?.trim() || savedKey;
  return new Remote(
    url,
    key ? { authorization: `Bearer ${headerValue(key, "The key")}` } : {},
    `The key is ${key ? "wrong" : "missing"}. Set SPANLOFT_KEY to one of this server's.`,
  );
}
