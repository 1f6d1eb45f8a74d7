import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import type {
  JsonAgentSessionEvent,
  RpcCommand,
  RpcExtensionUIRequest,
  RpcExtensionUIResponse,
  RpcResponse,
} from "@earendil-works/pi-coding-agent";
import { CHANNEL, FENCED, type GuestCommand, type GuestConfig } from "../guest/protocol.ts";
import { tether } from "../tether.ts";
import { oneLine } from "../text.ts";
import { RecordReader } from "./records.ts";

export type ChildRecord =
  | JsonAgentSessionEvent
  | RpcResponse
  | RpcExtensionUIRequest
  | { type: "extension_error"; extensionPath: string; error: string };

export type Dialog = Extract<RpcExtensionUIRequest, { method: "select" | "confirm" | "input" | "editor" }>;

export interface Launch {
  argv: string[];
  cwd: string;
  env: NodeJS.ProcessEnv;
}

export interface Listener {
  onBytes(): void;
  onRecord(record: ChildRecord): void;
}

const START_DEADLINE_MS = 60_000;
/** How long each step from asking to SIGKILL may take. */
const GRACE_MS = 1500;
/** After the exit, how long to read pipes that some other process still holds open. */
const DRAIN_MS = 500;
const STDERR_TAIL = 2000;

/**
 * Pi waits only briefly for the locks on its own files, which a crowd of starting children contends for and a killed
 * one leaves behind. It then dies, or carries on without the user's settings and so without their permission gates.
 */
export const LOCKED_OUT = "was locked out of Pi's own files";

export function isDialog(record: ChildRecord): record is Dialog {
  return record.type === "extension_ui_request" && /^(select|confirm|input|editor)$/.test(record.method);
}

/** One Pi process and its RPC channel. It serves one run. */
export class Child {
  /** Resolves once Pi reads commands and the guest has its brief. Never, if it dies first. */
  readonly ready: Promise<void>;
  /** Resolves with a sentence on how the process ended. */
  readonly exited: Promise<string>;
  #alive = true;
  #started = false;
  #fault: string | undefined;
  #stderr = "";
  #listener: Listener | undefined;
  /** Dialogs from before a run was listening. */
  #dialogs: Dialog[] = [];
  /** Who waits for the reply to each command. */
  readonly #replies = new Map<string, () => void>();
  readonly #process: ChildProcessWithoutNullStreams;

  constructor({ argv: [command = "", ...args], cwd, env }: Launch, brief: GuestConfig) {
    // Its own process group: Ctrl+C in the terminal misses it, and one signal reaches it behind a wrapper script.
    const child = spawn(command, args, { cwd, env, detached: process.platform !== "win32", windowsHide: true });
    this.#process = child;
    const untie = tether(child.pid, 2);
    const deadline = setTimeout(
      () => this.#fail(`did not start within ${START_DEADLINE_MS / 1000} s`),
      START_DEADLINE_MS,
    );

    this.exited = new Promise((resolve) => {
      let drain: NodeJS.Timeout | undefined;
      child.on("error", (error) => {
        this.#fault ??= `could not be started: ${error.message}`;
      });
      child.on("exit", () => {
        this.#signal("SIGKILL");
        this.#alive = false;
        drain = setTimeout(() => child.stdio.map((stream) => stream?.destroy()), DRAIN_MS);
      });
      child.on("close", (code, signal) => {
        this.#alive = false;
        clearTimeout(deadline);
        clearTimeout(drain);
        untie();
        resolve(this.#epitaph(code, signal));
      });
    });

    const reader = new RecordReader((record) => this.#receive(record as ChildRecord));
    // Out of descriptors, Node leaves the pipes unset and reports the error above.
    child.stdout?.on("data", (chunk: Buffer) => {
      this.#listener?.onBytes();
      reader.push(chunk);
    });
    child.stderr?.setEncoding("utf8").on("data", (text: string) => {
      if (!this.#listener && (this.#stderr + text).includes("Lock file is already being held")) this.#fail(LOCKED_OUT);
      this.#stderr = (this.#stderr + text).slice(-STDERR_TAIL);
    });
    // A write to a dead child fails; its exit says why.
    child.stdin?.on("error", () => {});
    this.ready = this.order({ type: "brief", brief }).then(() => clearTimeout(deadline));
  }

  /** Call once `ready`. */
  listen(listener: Listener): void {
    this.#listener = listener;
    for (const dialog of this.#dialogs.splice(0)) listener.onRecord(dialog);
  }

  send(command: RpcCommand | RpcExtensionUIResponse): void {
    if (this.#process.stdin?.writable) this.#process.stdin.write(`${JSON.stringify(command)}\n`);
  }

  /** Resolves when the guest has carried it out. Never, if the child dies first. */
  order(order: GuestCommand): Promise<void> {
    return this.#request({ id: order.type, type: "prompt", message: `/${CHANNEL} ${JSON.stringify(order)}` });
  }

  /** Ends the process, asking first. `busy` lets it abort its work and report what that cost before it goes. */
  async end(busy: boolean): Promise<void> {
    if (busy && this.#started) {
      await this.#within(this.#request({ id: "abort", type: "abort" }));
    }
    this.#process.stdin?.end();
    // Until it has started, Pi does not read stdin and has nothing to save.
    if (this.#started) await this.#within(this.exited);
    this.#signal("SIGTERM");
    this.#signal("SIGCONT");
    await this.#within(this.exited);
    this.#signal("SIGKILL");
    await this.exited;
  }

  #request(command: RpcCommand & { id: string }): Promise<void> {
    this.send(command);
    return new Promise((resolve) => this.#replies.set(command.id, resolve));
  }

  #receive(record: ChildRecord): void {
    const reply = record.type === "response" && this.#replies.get(record.id ?? "");
    const guestFailed = record.type === "extension_error" && record.extensionPath === `command:${CHANNEL}`;
    if (!this.#started && (guestFailed || (reply && !record.success))) this.#fail(`refused its brief: ${record.error}`);
    else if (reply && !this.#fault) {
      this.#started = true;
      reply();
    } else if (this.#listener) this.#listener.onRecord(record);
    else if (isDialog(record) && this.#dialogs.length < 10) this.#dialogs.push(record);
  }

  #fail(fault: string): void {
    if (this.#fault) return;
    this.#fault = fault;
    void this.end(false);
  }

  #epitaph(code: number | null, signal: string | null): string {
    if (code === FENCED) return "Another process took over this session while the child was suspended.";
    const end = signal ? `was killed by ${signal}` : `exited with code ${code}`;
    const what = this.#fault ?? `${end} ${this.#started ? "before it answered" : "while starting"}`;
    const asked = !this.#started && this.#dialogs[0];
    const dialog = asked
      ? ` An extension asked "${oneLine(asked.title)}" at start-up, when Pi cannot take an answer.`
      : "";
    return `The child ${what}.${dialog} ${oneLine(this.#stderr, STDERR_TAIL)}`.trim();
  }

  async #within(event: Promise<unknown>): Promise<void> {
    const late = Promise.withResolvers<void>();
    const timer = setTimeout(late.resolve, GRACE_MS);
    await Promise.race([event, this.exited, late.promise]);
    clearTimeout(timer);
  }

  #signal(signal: NodeJS.Signals): void {
    const { pid, exitCode } = this.#process;
    if (!pid || !this.#alive) return;
    if (process.platform === "win32") {
      if (exitCode === null) void import("tree-kill").then(({ default: kill }) => kill(pid, signal, () => {}));
      return;
    }
    try {
      process.kill(-pid, signal);
    } catch {
      // The group is empty already.
    }
  }
}
