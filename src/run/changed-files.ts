import { relative, resolve } from "node:path";
import type { ChildRecord } from "../child/child.ts";
import { expandHome, isInside } from "../files.ts";

/** The files that a child's `edit` and `write` tools have changed. */
export class ChangedFiles {
  /** The paths of the writes that are under way, by the ids of their calls. */
  readonly #pending = new Map<string, string>();
  readonly #paths = new Set<string>();

  readonly #cwd: string;

  readonly #subfolder: string;

  /** The child's relative paths start from `subfolder`, and those in the list from `cwd`. */
  constructor(cwd: string, subfolder = ".") {
    this.#subfolder = subfolder;
    this.#cwd = cwd;
  }

  get paths(): string[] {
    return [...this.#paths];
  }

  /** Returns whether the record added a path. */
  handle(record: ChildRecord): boolean {
    if (record.type === "tool_execution_start") {
      const path: unknown = record.args?.path;
      const writes = record.toolName === "edit" || record.toolName === "write";
      if (writes && typeof path === "string")
        this.#pending.set(
          record.toolCallId,
          pathFrom(this.#cwd, resolve(this.#cwd, this.#subfolder, expandHome(path.replace(/^@/, "")))),
        );
    }
    if (record.type !== "tool_execution_end") return false;
    const path = this.#pending.get(record.toolCallId);
    this.#pending.delete(record.toolCallId);
    if (path === undefined || record.isError || this.#paths.has(path)) return false;
    this.#paths.add(path);
    return true;
  }
}

/** One spelling for each file: relative to `cwd` when it lies there, and else absolute. */
export function pathFrom(cwd: string, path: string): string {
  return isInside(cwd, path) ? relative(cwd, path) : path;
}
