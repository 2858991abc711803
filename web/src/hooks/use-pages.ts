import { useLayoutEffect, useMemo, useReducer } from "preact/hooks";
import type { Page } from "../api/http.ts";

type LoadPage<Item> = (token: string | undefined, signal: AbortSignal) => Promise<Page<Item>>;

/**
 * A search of content can return many empty pages in a row, and each costs the user database reads.
 * After this many, the list waits for a click.
 */
const EMPTY_PAGES_UNASKED = 10;

/** A list that is loaded a page at a time. */
export class Pages<Item extends { id: string }> {
  items: Item[] = [];
  unreadable: NonNullable<Page<Item>["unreadable"]> = [];
  error?: Error;
  isLoading = false;
  hasMore = true;
  /** The item that was opened last. It gets the keyboard's focus when the list is shown again. */
  visitedId?: string;
  private next?: string;
  private emptyPages = 0;
  private readonly request = new AbortController();

  constructor(
    private readonly loadPage: LoadPage<Item>,
    private readonly onChange: () => void,
  ) {}

  get isEmpty(): boolean {
    return this.items.length === 0 && !this.hasMore;
  }

  /** Whether to wait for a click before the next page. */
  get isStalled(): boolean {
    return this.emptyPages > 0 && this.emptyPages % EMPTY_PAGES_UNASKED === 0;
  }

  async loadMore(): Promise<void> {
    if (this.isLoading || !this.hasMore) return;
    this.isLoading = true;
    this.error = undefined;
    this.onChange();
    try {
      const { items, next, unreadable = [] } = await this.loadPage(this.next, this.request.signal);
      this.items = merged(this.items, items);
      this.unreadable = merged(this.unreadable, unreadable);
      this.emptyPages = items.length === 0 ? this.emptyPages + 1 : 0;
      this.next = next;
      this.hasMore = next !== undefined;
    } catch (error) {
      this.error = error as Error;
    }
    this.isLoading = false;
    this.onChange();
  }

  /** Adds or replaces items that arrived or changed after their page was loaded. */
  merge(items: Item[], order?: (a: Item, b: Item) => number): void {
    this.items = merged(this.items, items);
    if (order) this.items.sort(order);
    this.onChange();
  }

  close(): void {
    this.request.abort();
  }
}

function merged<Item extends { id: string }>(known: Item[], fresh: Item[]): Item[] {
  return [...new Map([...known, ...fresh].map((item) => [item.id, item])).values()];
}

/** Loads the pages of a query, and starts again from the first page whenever the query changes. */
export function usePages<Query, Item extends { id: string }>(
  query: Query,
  load: (query: Query, ...page: Parameters<LoadPage<Item>>) => Promise<Page<Item>>,
): Pages<Item> {
  const [, redraw] = useReducer<number, void>((count) => count + 1, 0);
  const pages = useMemo(() => new Pages(load.bind(null, query), redraw), [JSON.stringify(query)]);
  useLayoutEffect(() => {
    pages.loadMore();
    return () => pages.close();
  }, [pages]);
  return pages;
}
