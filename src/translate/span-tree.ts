interface Linked {
  spanId: string;
  parentId: string | null;
}

/**
 * Makes a node of each span, every parent before its children. There is no recursion, since a trace
 * may be deeper than the stack. Parent IDs that form a loop are cut at the loop's lowest span ID.
 */
export function parentsFirst<S extends Linked, Node>(
  spans: S[],
  makeNode: (span: S, parent: Node | undefined) => Node,
): Node[] {
  const byId = new Map<string | null, S>(spans.map((span) => [span.spanId, span]));
  const nodes = new Map<string | null, Node>();
  for (const start of spans) {
    const path = new Set<S>();
    let above: S | undefined = start;
    while (above && !nodes.has(above.spanId) && !path.has(above)) {
      path.add(above);
      above = byId.get(above.parentId);
    }
    let upwards = [...path];
    if (above && path.has(above)) {
      const loop = upwards.slice(upwards.indexOf(above));
      const lowest = loop.reduce((a, b) => (a.spanId < b.spanId ? a : b));
      upwards = upwards.concat(loop.slice(0, loop.indexOf(lowest) + 1));
    }
    for (const span of upwards.reverse()) {
      if (!nodes.has(span.spanId)) nodes.set(span.spanId, makeNode(span, nodes.get(span.parentId)));
    }
  }
  return [...nodes.values()];
}
