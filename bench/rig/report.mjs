// Everything is printed as Markdown, ready for docs/figures.md.

export const figure = (value, digits = 0) =>
  value.toLocaleString("en", { minimumFractionDigits: digits, maximumFractionDigits: digits, signDisplay: "negative" });

export function printTable(title, [head, ...rows]) {
  const line = (cells) => `| ${cells.join(" | ")} |`;
  const rule = head.map((_, column) => (column === 0 ? "---" : "--:"));
  console.log(`\n### ${title}\n\n${[head, rule, ...rows].map(line).join("\n")}`);
}

export function printResults(title, results) {
  printTable(title, [
    ["", "Calls/s", "Spread", "p50 ms", "p99 ms", "CPU µs", "MiB"],
    ...results.map(({ name, rate, spread, p50, p99, cpu, memory }) => [
      name,
      figure(rate),
      `${figure(spread * 100)}%`,
      figure(p50, 2),
      figure(p99, 2),
      figure(cpu),
      figure(memory),
    ]),
  ]);
}

/** A ratio, and the bound that it is held to. */
export const atLeast = (bound, name, ratio) => ({ name, ratio, goal: `≥ ${bound}`, met: ratio >= bound });
export const atMost = (bound, name, ratio) => ({ name, ratio, goal: `≤ ${bound}`, met: ratio <= bound });

export function printRatios(ratios) {
  printTable("Ratios", [
    ["", "Ratio", "Goal", "Met"],
    ...ratios.map(({ name, ratio, goal, met }) => [name, figure(ratio, 2), goal, met ? "yes" : "**no**"]),
  ]);
}
