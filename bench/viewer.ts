import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { Browser, Locator, Page } from "playwright-core";
import { buildPages } from "../web/build.ts";
import type { Http } from "./subjects/http.ts";
import { launchSpanloft, type Metered } from "./subjects/spanloft.ts";
import { median, repeat } from "./timing.ts";

/** This is long enough that calls which are made together also overlap on a busy machine. */
const DELAY_MS = 200;
/** The overview's charts and rankings. Its sixth chart is of feedback, which may have no data. */
const CARDS = { charts: 5, rankings: 3 };

type Content = (page: Page) => Locator[];

export const CONTENT = {
  list: (page) => [page.locator(".row-link").first()],
  trace: (page) => [page.getByRole("treeitem").first()],
  overview: (page) => [
    page.locator("canvas").nth(CARDS.charts - 1),
    page.locator(".ranks").nth(CARDS.rankings - 1),
  ],
} satisfies Record<string, Content>;

/** Runs Spanloft with its viewer, and with a D1 that a request can slow down. */
export async function launchViewer(folder: string): Promise<Metered> {
  const pagesDir = join(folder, "pages");
  await buildPages(pagesDir);
  return launchSpanloft(folder, "bench/slow-d1-worker.ts", pagesDir);
}

/**
 * Gives the median time from a page's address to its content. It polls by itself, because Playwright's
 * own wait backs off to half a second between checks, which is too coarse for timing.
 */
export async function timePage(browser: Browser, url: string, content: Content): Promise<number> {
  const page = await browser.newPage();
  async function open(): Promise<void> {
    await page.goto(url);
    const endMs = Date.now() + 60_000;
    for (const part of content(page)) {
      for (; (await part.count()) === 0; await sleep(10)) {
        if (Date.now() > endMs) throw new Error(`${url} did not show its content.`);
      }
    }
  }
  return median(await repeat(open, { count: 15, forMs: 10_000 }).finally(() => page.close()));
}

/** Counts the D1 calls that a page makes one after another, when it is opened by its address. */
export async function countTrips(
  browser: Browser,
  http: Http,
  path: string,
  headers: object = {},
): Promise<number> {
  const extraHTTPHeaders = { ...headers, "x-d1-delay": String(DELAY_MS) };
  const page = await browser.newPage({ extraHTTPHeaders });
  await http.json("/d1-chain");
  await page.goto(http.url + path, { waitUntil: "networkidle" });
  await page.close();
  return http.json("/d1-chain");
}
