/** Whether `name` fits `pattern`, in which `*` stands for any run of characters. Linear in the name for each `*`. */
function fits(pattern: string, name: string): boolean {
  const star = pattern.indexOf("*");
  if (star === -1) return pattern === name;
  if (star === pattern.length - 1) return name.startsWith(pattern.slice(0, star));
  const [head = "", ...middle] = pattern.split("*");
  const tail = middle.pop() ?? "";
  if (!name.startsWith(head)) return false;
  let at = head.length;
  for (const part of middle) {
    at = name.indexOf(part, at);
    if (at === -1) return false;
    at += part.length;
  }
  return name.length - tail.length >= at && name.endsWith(tail);
}

/** Whether a list of names from the settings admits `name`. An empty list admits none. */
export function admits(patterns: readonly string[], name: string): boolean {
  return patterns.some((pattern) => fits(pattern, name));
}
