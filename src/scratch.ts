import { randomUUID } from "node:crypto";
import { mkdirSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { basename, join } from "node:path";
import { digest } from "./digest.ts";
import { entriesOf } from "./files.ts";
import { ignoreError, logError } from "./log.ts";
import { isAlive, machineId } from "./processes.ts";

const FORCE = { recursive: true, force: true };

/** Where temporary files lie that must not depend on the system's temporary folder. */
export function agentTempFolder(agentDir: string): string {
  return join(agentDir, "subagent-tmp");
}

/** A private folder for one parent session. Its name holds the owner, so that a later Pi can clear up after a crash. */
export class Scratch {
  readonly #root: string;
  readonly #prefix: string;
  #dir: string | undefined;

  constructor(sessionId: string, root = tmpdir()) {
    // A child's folder lies in its parent's, which outlives it.
    this.#root = process.env.PI_SUBAGENT_SCRATCH || root;
    this.#prefix = `${machinePrefix()}${process.pid}-${digest([sessionId], 6)}-`;
  }

  /** The folder is made on first use, with mode 0700. */
  get dir(): string {
    if (!this.#dir) mkdirSync(this.#root, { recursive: true, mode: 0o700 });
    this.#dir ??= mkdtempSync(join(this.#root, this.#prefix));
    return this.#dir;
  }

  path(extension: string): string {
    return join(this.dir, `${randomUUID().slice(0, 13)}${extension}`);
  }

  save(extension: string, text: string): string {
    const path = this.path(extension);
    writeFileSync(path, text, { mode: 0o600 });
    return path;
  }

  /** The environment that puts a child's folder in this one. A child with a kept session can run without it. */
  forChild(): Record<string, string> {
    try {
      return { PI_SUBAGENT_SCRATCH: this.dir };
    } catch (error) {
      logError("making the temporary folder", error);
      return {};
    }
  }

  /** Removes this session's folders, those from before a /reload too. */
  clear(): void {
    try {
      for (const name of readdirSync(this.#root)) {
        if (name.startsWith(this.#prefix)) rmSync(join(this.#root, name), FORCE);
      }
    } catch (error) {
      // The next parent's sweep tries again.
      logError("removing the temporary folder", error);
    }
  }
}

/** Removes the folders in `root` of parents that died. */
export async function sweepScratch(root: string): Promise<void> {
  // A child's siblings may be in sandboxes of their own, where process ids differ. Their parent clears up for them.
  if (process.env.PI_SUBAGENT_SCRATCH) return;
  const prefix = machinePrefix();
  for (const folder of entriesOf(root)) {
    const name = basename(folder);
    if (!name.startsWith(prefix) || isAlive(Number.parseInt(name.slice(prefix.length), 10))) continue;
    await rm(folder, FORCE).catch(ignoreError("removing a dead Pi's temporary folder"));
  }
}

function machinePrefix(): string {
  return `pi-subagent-${machineId()}-`;
}
