import type { GuestConfig } from "../guest/protocol.ts";
import { log, logError, logFile } from "../log.ts";
import type { ChildRecord } from "./child.ts";
import type { Exit } from "./process-group.ts";
import type { BootSpec } from "./spec.ts";

/** A flood on stderr must not fill the disk. */
const MAX_STDERR = 1024 * 1024;

/** One child's entries in the debug log. What the child echoes of its key and its prompts is blanked. */
export class ChildLog {
  readonly #isOn = logFile() !== undefined;
  readonly #child: number | undefined;
  readonly #secrets: string[] = [];
  /** A secret can be recognised only in a whole line. */
  #unfinishedLine = "";
  #stderrLength = 0;

  constructor(pid: number | undefined, { process: { cwd, flags, extensionFlags } }: BootSpec, argv: string[]) {
    this.#child = pid;
    const prompts = [flags.systemPrompt ?? "", ...(flags.appendSystemPrompt ?? [])];
    this.hide(...prompts, ...Object.values(extensionFlags).map(String));
    this.#log("child_start", { cwd, command: argv.map((word) => (prompts.includes(word) ? "[redacted]" : word)) });
  }

  hide(...texts: string[]): void {
    if (this.#isOn) this.#secrets.push(...texts);
  }

  hideSecretsOf({ apiKey, role }: GuestConfig): void {
    this.hide(apiKey?.key ?? "", role.body);
  }

  stderr(text: string): void {
    if (!this.#isOn || this.#stderrLength > MAX_STDERR) return;
    this.#stderrLength += text.length;
    const pending = this.#unfinishedLine + text;
    const end = pending.lastIndexOf("\n");
    this.#unfinishedLine = pending.slice(end + 1);
    if (end > 0) this.#log("child_stderr", { text: pending.slice(0, end) });
  }

  extensionError({ extensionPath, event, error }: Extract<ChildRecord, { type: "extension_error" }>): void {
    this.#log("extension_error", { extension: extensionPath, hook: event, error });
  }

  error(doing: string, error: unknown): void {
    logError(doing, error, this.#secrets);
  }

  end({ code, signal, error }: Exit): void {
    this.stderr("\n");
    this.#log("child_end", { code, signal, error: error?.message });
  }

  #log(event: string, facts: object): void {
    log(event, { child: this.#child, ...facts }, this.#secrets);
  }
}
