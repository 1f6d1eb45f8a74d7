// Text made safe and short enough to show.
import { stripTerminalSequences } from "@earendil-works/pi-tui";

/** Text that a terminal prints and never obeys. Line breaks stay. */
export function plain(text: string): string {
  return stripTerminalSequences(text)
    .replaceAll("\t", "  ")
    .replace(/[^\P{Cc}\n]|[\u2028\u2029\u202a-\u202e\u2066-\u2069]/gu, "");
}

/** At most `max` characters, with an ellipsis where more stood. */
export function clip(text: string, max: number): string {
  if (text.length <= max) return text;
  // A slice keeps the whole of its source in memory; a clone does not.
  return structuredClone(`${text.slice(0, Math.max(0, max - 1)).replace(/[\ud800-\udbff]$/, "")}…`);
}

export function oneLine(text: string, max = 200): string {
  const start = plain(text.trimStart().slice(0, max * 8));
  return clip(start.replace(/\s+/g, " ").trim(), max);
}

export function count(amount: number, noun: string): string {
  return `${amount} ${noun}${amount === 1 ? "" : "s"}`;
}

/** The largest common cap under which `texts` fit `budget`: small ones stay whole, large ones share the rest. */
export function fairShare(texts: string[], sizeOf: (text: string) => number, budget: number): number {
  const sizes = texts.map(sizeOf).sort((a, b) => a - b);
  let left = budget;
  for (const [index, size] of sizes.entries()) {
    const share = Math.floor(left / (sizes.length - index));
    if (size > share) return Math.max(0, share);
    left -= size;
  }
  return Number.POSITIVE_INFINITY;
}

/** Providers send a status code and a JSON body. People want the sentence in it first. */
export function providerError(error: string, max: number): string {
  const [, status, message] = /^(\d{3})\b.*?"message":\s*"((?:[^"\\]|\\.)+)"/s.exec(error.slice(0, 5000)) ?? [];
  return oneLine(message ? `${message.replaceAll('\\"', '"')} (${status})` : error, max);
}

/** The first few names, and how many more there are. */
export function nameSome(names: string[], most = 10): string {
  const more = names.length > most ? ` and ${names.length - most} more` : "";
  return names.slice(0, most).join(", ") + more;
}

/** Leaves out the texts that are empty, or whose condition did not hold. */
export function present(texts: (string | false | 0 | undefined)[]): string[] {
  return texts.flatMap((text) => text || []);
}
