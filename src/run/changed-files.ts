import type { ChildRecord } from "../child/child.ts";

/** The files that a child's `edit` and `write` tools have changed, as the child named them. */
export class ChangedFiles {
  /** The paths of the writes that are under way, by the ids of their calls. */
  readonly #pending = new Map<string, string>();
  readonly #paths = new Set<string>();

  get paths(): string[] {
    return [...this.#paths];
  }

  /** Returns whether the record added a path. */
  handle(record: ChildRecord): boolean {
    if (record.type === "tool_execution_start") {
      const path: unknown = record.args?.path;
      const writes = record.toolName === "edit" || record.toolName === "write";
      if (writes && typeof path === "string") this.#pending.set(record.toolCallId, path);
    }
    if (record.type !== "tool_execution_end") return false;
    const path = this.#pending.get(record.toolCallId);
    this.#pending.delete(record.toolCallId);
    if (path === undefined || record.isError || this.#paths.has(path)) return false;
    this.#paths.add(path);
    return true;
  }
}
