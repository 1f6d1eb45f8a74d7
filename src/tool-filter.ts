/** Which tools may be used. Entries are names, or patterns with `*`. */
export interface ToolFilter {
  /** Absent when every tool is allowed that `deny` does not name. */
  allow?: string[];
  deny: string[];
}

export function allows({ allow, deny }: ToolFilter, name: string): boolean {
  return (!allow || matchesAny(allow, name)) && !matchesAny(deny, name);
}

export function matchesAny(patterns: string[], name: string): boolean {
  const source = (pattern: string) => pattern.replace(/[^\w*]/g, "\\$&").replace(/\*+/g, ".*");
  return patterns.some((pattern) =>
    pattern.includes("*") ? new RegExp(`^${source(pattern)}$`).test(name) : pattern === name,
  );
}
