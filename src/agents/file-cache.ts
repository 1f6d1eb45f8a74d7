import { type Stats, statSync } from "node:fs";

/** Remembers what was made from a file until the file changes. */
export class FileCache<T> {
  readonly #known = new Map<string, { stamp: string; value: T }>();

  /** `variant` tells apart several things made from one file. Throws when the file is missing. */
  get(file: string, make: (stats: Stats) => T, variant = ""): T {
    const stats = statSync(file);
    const stamp = `${stats.ino} ${stats.size} ${stats.mtimeMs} ${stats.ctimeMs}`;
    const known = this.#known.get(file + variant);
    if (known?.stamp === stamp) return known.value;
    const value = make(stats);
    this.#known.set(file + variant, { stamp, value });
    return value;
  }
}
