// What a run sees of its child, whatever starts it.

import type {
  JsonAgentSessionEvent,
  RpcCommand,
  RpcExtensionUIRequest,
  RpcExtensionUIResponse,
  RpcResponse,
} from "@earendil-works/pi-coding-agent";
import type { GuestEvent } from "../guest/protocol.ts";
import type { BootSpec, ChildSpec } from "./spec.ts";

export interface Launcher {
  /** Boots a child, which then waits to be started. */
  launch(spec: BootSpec): Child;
}

/** One Pi that serves one run. */
export interface Child {
  /** Resolves with a sentence on how the process ended. */
  readonly exited: Promise<string>;
  /** Tells a child that will have to wait to use that time for loading what its first request needs. */
  warm(): void;
  /** Resolves when the child can take a prompt, and rejects with a `StartError` when it never will. */
  start(spec: ChildSpec, listener: ChildListener): Promise<void>;
  send(command: RpcCommand | RpcExtensionUIResponse): void;
  /**
   * Ends the process, asking first. `busy` lets it abort its work and report what that cost before it goes.
   * This resolves before `exited` when the child may be storing a login.
   */
  end(busy: boolean): Promise<void>;
}

export interface ChildListener {
  /** While a `command` has not started Pi, this hears what is known of that wait, and then undefined. */
  onQueue(queue: string | undefined): void;
  onOutput(): void;
  /** Until the child is ready, this hears only its dialogs and the guest's events. */
  onRecord(record: ChildRecord): void;
}

export type ChildRecord =
  | JsonAgentSessionEvent
  | RpcResponse
  | RpcExtensionUIRequest
  | { type: "extension_error"; extensionPath: string; event?: string; error: string }
  | { type: "guest"; event: GuestEvent };

export type Dialog = Extract<RpcExtensionUIRequest, { method: "select" | "confirm" | "input" | "editor" }>;

export class StartError extends Error {
  /** `locked_out` means that Pi could not get the lock on one of its own files. */
  readonly kind: "exited" | "refused" | "timeout" | "stale" | "locked_out";

  constructor(kind: StartError["kind"], message: string) {
    super(message);
    this.kind = kind;
  }
}

export function isDialog(record: ChildRecord): record is Dialog {
  return record.type === "extension_ui_request" && /^(select|confirm|input|editor)$/.test(record.method);
}
