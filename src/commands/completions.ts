import type { AutocompleteItem } from "@earendil-works/pi-tui";
import { type Catalog, nameKey } from "../agents/catalog.ts";
import { oneLine } from "../text.ts";

/** The agents whose names begin with what has been typed after `/subagents`. */
export function completeAgent({ entries }: Catalog, typed: string): AutocompleteItem[] {
  const fitting = entries.flatMap(({ name, agent }) => (nameKey(name).startsWith(typed.toLowerCase()) && agent) || []);
  return fitting.map(({ name, description }) => ({
    value: `${oneLine(name)} `,
    label: oneLine(name),
    description: oneLine(description),
  }));
}
