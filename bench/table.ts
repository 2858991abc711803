type Cell = string | number | undefined;

/**
 * Formats a cell. A number below 100 gets three significant digits, and a larger one no decimals.
 */
function show(cell: Cell): string {
  if (typeof cell !== "number") return cell ?? "";
  return cell.toLocaleString(
    "en",
    cell < 100 ? { maximumSignificantDigits: 3 } : { maximumFractionDigits: 0 },
  );
}

/** Prints a table as Markdown, so that it can be pasted into the docs. */
export function printTable(header: string[], rows: Cell[][]): void {
  const lines = [header, header.map(() => "---"), ...rows];
  console.log(`${lines.map((row) => `| ${row.map(show).join(" | ")} |`).join("\n")}\n`);
}

export function progress(step: string, figure: number, unit: string): void {
  console.error(
    `${(performance.now() / 1000).toFixed(0).padStart(5)} s  ${step}: ${show(figure)} ${unit}`,
  );
}
