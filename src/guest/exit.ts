// How a child ends: not before a renewed login is stored, and not long after its parent has gone.

import { accessSync, constants, existsSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import type { CredentialStore } from "@earendil-works/pi-ai";
import { getAgentDir } from "@earendil-works/pi-coding-agent";
import { LOGIN_SECONDS, loginFile, loginLock } from "../logins.ts";
import { wrapMethod } from "../wrap.ts";
import type { Guest } from "./protocol.ts";

/** This is longer than a parent waits before it kills a child that it can reach. */
const SHUTDOWN_MS = 5000;

const isRenewing = () => existsSync(loginLock(getAgentDir()));

/** No signal reaches a child behind a wrapper such as ssh, so one whose shutdown hangs has to end itself. */
export function exitAfterInputEnds(): void {
  const exit = process.exit.bind(process);
  process.stdin.once("end", async () => {
    await sleep(SHUTDOWN_MS, undefined, { ref: false });
    if (isRenewing()) await sleep(LOGIN_SECONDS * 1000, undefined, { ref: false });
    exit(1);
  });
}

export function protectLogins({ session: { modelRuntime }, emit }: Guest): void {
  const file = loginFile(getAgentDir());
  const settled = modelRuntime.settleCredentialWrites.bind(modelRuntime);
  // Pi calls this as the last step of its shutdown.
  wrapMethod(modelRuntime, "settleCredentialWrites", (settle) => {
    if (isRenewing()) emit({ type: "storing_login" });
    return settle();
  });

  // Pi exits at once when it cannot write to its parent.
  let isOrphaned = false;
  const orphan = () => {
    isOrphaned = true;
  };
  process.stdin.once("end", orphan);
  for (const stream of [process.stdout, process.stderr]) stream.on("error", orphan);
  wrapMethod(process as { exit(code?: number): void }, "exit", (exit, code) =>
    isOrphaned && isRenewing() ? void settled().then(() => exit(code)) : exit(code),
  );

  // In a sandbox that keeps the file read-only, a renewal has to fail before it spends the token.
  const { credentials } = modelRuntime as unknown as { credentials: CredentialStore };
  wrapMethod(credentials, "modify", async (modify, ...args) => {
    if (existsSync(file)) accessSync(file, constants.W_OK);
    return modify(...args);
  });
}
