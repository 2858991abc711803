import { expect, onTestFinished } from "vitest";
import { launchChromium } from "../../bench/chromium.ts";
import { launch, scratchFolder } from "../support/launch.ts";
import { START_NS } from "../support/spans.ts";

/** The `start` of a span that began this many minutes ago. */
export const minutesAgo = (minutes) =>
  Date.now() - Number(START_NS / 1_000_000n) - minutes * 60_000;

/**
 * A server, and a page in Debian's Chromium. The test fails on any console error, and on any request
 * to another origin. Chromium logs each failed request, so `refusals` lists the statuses to expect.
 */
export async function openViewer({ variables = {}, refusals = [] } = {}) {
  const dataDir = scratchFolder();
  const server = await launch(dataDir, variables);
  const browser = await launchChromium();
  const page = await browser.newPage({
    baseURL: server.url,
    viewport: { width: 1440, height: 900 },
  });
  page.setDefaultTimeout(20_000);

  const faults = [];
  page.on("pageerror", (error) => faults.push(error.stack));
  page.on("console", (message) => {
    const status = /^Failed to load resource.* status of (\d+)/.exec(message.text())?.[1];
    if (message.type() === "error" && !refusals.includes(Number(status)))
      faults.push(message.text());
  });
  page.on("request", (request) => {
    if (new URL(request.url()).origin !== server.url) faults.push(`Requested ${request.url()}`);
  });
  onTestFinished(async () => {
    await browser.close();
    expect(faults).toEqual([]);
  });
  return { ...server, page, dataDir };
}

/** An `expect` that reads again until it holds. */
export const eventually = (read) => expect.poll(read, { timeout: 20_000 });
export const textOf = (locator) => eventually(() => locator.innerText());
export const textsOf = (locator) => eventually(() => locator.allInnerTexts());

export const button = (scope, name) => scope.getByRole("button", { name, exact: true });
export const region = (page, name) => page.getByRole("region", { name, exact: true });
export const rowNames = (page) => textsOf(page.locator(".row-link:visible"));
