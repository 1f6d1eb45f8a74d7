// A login that is being renewed has spent its old token, so ending Pi before it stores the new one logs the user out.
import { join } from "node:path";

/** Pi gives a renewal 15 seconds. */
export const LOGIN_SECONDS = 20;

export const loginFile = (agentDir: string) => join(agentDir, "auth.json");

/** This path exists for as long as any Pi is renewing a login. */
export const loginLock = (agentDir: string) => `${loginFile(agentDir)}.lock`;
