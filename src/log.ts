// The debug log: one JSON object a line, in the file that PI_SUBAGENT_LOG names. Children write to the same file.

import { appendFileSync } from "node:fs";
import { resolvePath } from "./paths.ts";

const SECRET_VARIABLE = /KEY|TOKEN|SECRET|PASSWORD|CREDENTIAL/i;
/** Shorter values would blank out parts of ordinary words. */
const MIN_SECRET_LENGTH = 6;

/** The log's absolute path, or undefined when nothing is logged. */
export function logFile(): string | undefined {
  const path = process.env.PI_SUBAGENT_LOG;
  return path ? resolvePath(path, process.cwd()) : undefined;
}

/** Records an event. Each line of `secrets`, and each secret in the environment, is blanked wherever it occurs. */
export function log(event: string, facts: object, secrets: string[] = []): void {
  const file = logFile();
  if (!file) return;
  const inEnvironment = Object.entries(process.env).flatMap(([name, value = ""]) =>
    SECRET_VARIABLE.test(name) ? value : [],
  );
  const hidden = [...secrets, ...inEnvironment]
    .flatMap((secret) => secret.split("\n").map((line) => line.trim()))
    .filter((line) => line.length >= MIN_SECRET_LENGTH)
    .flatMap((line) => [line, JSON.stringify(line).slice(1, -1)])
    .sort((a, b) => b.length - a.length);
  const redact = (_key: string, value: unknown) =>
    typeof value === "string" ? hidden.reduce((text, secret) => text.replaceAll(secret, "[redacted]"), value) : value;
  const entry = { time: new Date().toISOString(), pid: process.pid, event, ...facts };
  try {
    appendFileSync(file, `${JSON.stringify(entry, redact)}\n`, { mode: 0o600 });
  } catch {
    // A log that cannot be written must not fail the work that it describes.
  }
}

/** Records an error after which the work goes on. `doing` says what failed, such as "removing a lock". */
export function logError(doing: string, error: unknown, secrets?: string[]): undefined {
  const text = error instanceof Error ? (error.stack ?? error.message) : String(error);
  // The message of a JSON error quotes the text that was being parsed.
  const unquoted = error instanceof SyntaxError ? text.replace(error.message, "") : text;
  log("ignored_error", { doing, error: unquoted }, secrets);
}

/** The handler for a promise whose failure is only logged. */
export function ignoreError(doing: string): (error: unknown) => undefined {
  return (error) => logError(doing, error);
}
