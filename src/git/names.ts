const MAX_NAMES = 10;

/** The first few names, and how many more there are. */
export function nameSome(names: string[]): string {
  const more = names.length > MAX_NAMES ? ` and ${names.length - MAX_NAMES} more` : "";
  return names.slice(0, MAX_NAMES).join(", ") + more;
}
