import { createHash } from "node:crypto";

/** The start of the SHA-256 of `parts` as JSON, in hex. The IDs of named sessions are made of it. */
export function digest(parts: unknown[], length: number): string {
  return createHash("sha256").update(JSON.stringify(parts)).digest("hex").slice(0, length);
}
