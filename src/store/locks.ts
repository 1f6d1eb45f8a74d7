import { randomUUID } from "node:crypto";
import { mkdir, rm, stat, writeFile } from "node:fs/promises";
import { createRequire } from "node:module";
import { dirname } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { codeOf } from "../errors.ts";
import { textOf } from "../files.ts";
import type { GuestConfig } from "../guest/protocol.ts";
import { ignoreError } from "../log.ts";
import type { SessionFile } from "./session-file.ts";

export interface Lock {
  token?: GuestConfig["lockToken"];
  /** False once another process has taken the session over. */
  isHeld(): boolean;
  release(): Promise<void>;
}

const STALE_MS = 8000;
const REFRESH_MS = 1000;
const BUSY = "That session is busy with another run; wait for it, or use another handle.";

/** Allows one run at a time in each conversation, across processes too. */
export class Locks {
  #holders = new Map<string, { ending: AbortSignal; released: Promise<void> }>();

  /** `ending` aborts when the holder starts to wind down. From then on the next run waits instead of failing. */
  async acquire({ file, kept }: SessionFile, ending: AbortSignal): Promise<Lock> {
    for (let holder = this.#holders.get(file); holder; holder = this.#holders.get(file)) {
      if (!holder.ending.aborted) throw new Error(BUSY);
      await holder.released;
    }
    const released = Promise.withResolvers<void>();
    this.#holders.set(file, { ending, released: released.promise });
    const leave = () => {
      this.#holders.delete(file);
      released.resolve();
    };
    try {
      const lock = kept ? await lockOnDisk(file, ending) : { isHeld: () => true, release: async () => {} };
      return { ...lock, release: () => lock.release().finally(leave) };
    } catch (error) {
      leave();
      throw error;
    }
  }
}

/**
 * A suspended owner looks dead, and its child may write on. So each owner also leaves a token, which the child
 * checks before it writes: that, and not `onCompromised`, is what ends a run that has lost its lock.
 */
async function lockOnDisk(file: string, signal: AbortSignal): Promise<Lock> {
  await mkdir(dirname(file), { recursive: true });
  const unlock = await takeOver(file, signal);
  const owner = { file: `${file}.owner`, token: randomUUID() };
  await writeFile(owner.file, owner.token).catch(async (error) => {
    await unlock();
    throw error;
  });
  const isHeld = () => textOf(owner.file) === owner.token;
  const release = async () => {
    // Unlocking a lost lock would remove the new owner's.
    if (!isHeld()) return;
    await rm(owner.file, { force: true });
    await unlock();
  };
  return { token: owner, isHeld, release };
}

/** A live owner shows itself by refreshing the lock. One that does not is waited out. */
async function takeOver(file: string, signal: AbortSignal): Promise<() => Promise<void>> {
  const lockfile = createRequire(import.meta.url)("proper-lockfile") as typeof import("proper-lockfile");
  const onCompromised = ignoreError("refreshing a session lock");
  const options = { realpath: false, stale: STALE_MS, update: REFRESH_MS, onCompromised };
  let first: number | undefined;
  for (let waited = 0; waited < STALE_MS * 1.5; waited += REFRESH_MS / 4) {
    try {
      return await lockfile.lock(file, options);
    } catch (error) {
      if (codeOf(error) !== "ELOCKED") throw error;
    }
    const refreshed = (await stat(`${file}.lock`).catch(ignoreError("watching a lock")))?.mtimeMs;
    first ??= refreshed;
    if (refreshed !== undefined && refreshed !== first) break;
    await sleep(REFRESH_MS / 4, undefined, { signal });
  }
  throw new Error(BUSY);
}
