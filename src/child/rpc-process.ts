import type { RpcCommand, RpcExtensionUIResponse } from "@earendil-works/pi-coding-agent";
import { CHANNEL, EXIT_LOCK_LOST, type GuestCommand, missingExtensionCause } from "../guest/protocol.ts";
import { loginLock } from "../logins.ts";
import { settingsFiles } from "../pi-packages.ts";
import { oneLine } from "../text.ts";
import { commandLine } from "./arguments.ts";
import { type ChildListener, type ChildRecord, isDialog, StartError } from "./child.ts";
import { ChildLog } from "./child-log.ts";
import { type Exit, ProcessGroup } from "./process-group.ts";
import { RecordReader } from "./records.ts";
import type { BootSpec, ChildSpec } from "./spec.ts";
import { StartClock } from "./start-clock.ts";

const STDERR_TAIL = 2000;
const ABORT_ID = "abort";

/** One Pi process and its RPC channel. */
export class RpcProcess {
  readonly exited: Promise<string>;
  readonly #spec: BootSpec;
  readonly #group: ProcessGroup;
  readonly #log: ChildLog;
  readonly #parked = Promise.withResolvers<void>();
  readonly #ready = Promise.withResolvers<void>();
  readonly #aborted = Promise.withResolvers<void>();
  readonly #storingLogin = Promise.withResolvers<void>();
  #clock: StartClock | undefined;
  #isReady = false;
  /** Why this side ended the process before it was ready. */
  #failure: StartError | undefined;
  #hasBegun = false;
  #stderr = "";
  #listener: ChildListener | undefined;

  constructor(spec: BootSpec) {
    const { cwd, agentDir, env, extensionFlags } = spec.process;
    const argv = commandLine(spec);
    this.#spec = spec;
    this.#group = new ProcessGroup(argv, { cwd, env: { ...process.env, ...env } }, loginLock(agentDir));
    const { pid, stdout, stderr } = this.#group.leader;
    this.#log = new ChildLog(pid, spec, argv);
    this.exited = this.#group.closed.then((exit) => {
      this.#log.end(exit);
      return this.#failure?.message ?? this.#describeExit(exit);
    });

    const reader = new RecordReader((record) => this.#receive(record as ChildRecord));
    stdout?.on("data", (chunk: Buffer) => {
      if (this.#isReady) this.#listener?.onOutput();
      reader.push(chunk);
    });
    stderr?.setEncoding("utf8").on("data", (text: string) => {
      this.#log.stderr(text);
      const recent = this.#stderr + text;
      this.#stderr = recent.slice(-STDERR_TAIL);
      this.#clock?.hear(this.#stderr);
      if (!this.#isReady) this.#checkAccess(recent);
    });
    this.#write({ type: "guest_boot", cwd, env: { ...inheritedRestrictions(), ...env }, flags: extensionFlags });
  }

  warm(): void {
    this.#write({ type: "guest_warm", model: this.#spec.guest.models[0] });
  }

  async start(config: ChildSpec["guest"], listener: ChildListener): Promise<void> {
    this.#listener = listener;
    this.#log.hideSecretsOf(config);
    const wrapper = this.#hasBegun ? undefined : this.#spec.process.command?.[0];
    this.#clock = new StartClock(wrapper, (cause) => this.#failStart("timeout", cause), listener.onQueue);
    this.#clock.hear(this.#stderr);
    // A child that is stopped while it boots must not find its start waiting in the pipe.
    void this.#parked.promise.then(() => this.#write({ type: "guest_start", config }));
    const exit = await Promise.race([this.#ready.promise, this.exited]);
    this.#clock.stop();
    if (exit !== undefined) throw this.#failure ?? new StartError("exited", exit);
  }

  send(command: RpcCommand | RpcExtensionUIResponse): void {
    if (command.type === "prompt") this.#log.hide(command.message);
    this.#write(command);
  }

  async end(busy: boolean): Promise<void> {
    if (busy && this.#isReady) {
      this.#write({ id: ABORT_ID, type: "abort" });
      await this.#group.allowTimeFor(this.#aborted.promise);
    }
    this.#group.leader.stdin?.end();
    await Promise.race([this.#exit(), this.#storingLogin.promise]);
  }

  async #exit(): Promise<void> {
    // Until it is ready, Pi has no shutdown to go through.
    if (this.#isReady) await this.#group.allowTimeFor(this.exited);
    await this.#group.kill(this.#storingLogin.resolve);
  }

  #write(command: RpcCommand | RpcExtensionUIResponse | GuestCommand): void {
    const { stdin } = this.#group.leader;
    if (stdin?.writable) stdin.write(`${JSON.stringify(command)}\n`);
  }

  #receive(raw: ChildRecord): void {
    // An error thrown from a stream's callback would end Pi, and any program in the child can write to its stdout.
    try {
      const record = unwrapGuestEvent(raw);
      if (record.type === "guest" && record.event.type === "storing_login") this.#storingLogin.resolve();
      if (record.type === "extension_error") this.#log.extensionError(record);
      if (record.type === "response" && record.id === ABORT_ID) this.#aborted.resolve();
      else if (this.#isReady) this.#listener?.onRecord(record);
      else this.#receiveAtStart(record);
    } catch (error) {
      this.#log.error(`handling a ${raw.type} record`, error);
    }
  }

  #receiveAtStart(record: ChildRecord): void {
    const event = record.type === "guest" ? record.event : undefined;
    this.#hasBegun = true;
    this.#clock?.piHasBegun();
    if (isDialog(record) || event?.type === "dialogs_closed") this.#clock?.setPaused(isDialog(record));
    if (event?.type === "parked") this.#parked.resolve();
    else if (event?.type === "stale") this.#failStart("stale", "The child's configuration changed while it waited.");
    else if (event?.type === "refused") this.#failStart("refused", oneLine(event.cause, 1000));
    else if (event?.type === "ready" && !this.#failure) {
      this.#isReady = true;
      this.#ready.resolve();
    } else if (record.type === "response") {
      this.#failStart("refused", "The child did not load the guest extension; check the `command` setting.");
    } else if (event || isDialog(record)) this.#listener?.onRecord(record);
  }

  /**
   * Pi waits only briefly for the locks on its own files, which a crowd of starting children contends for and a killed
   * one leaves behind. It then dies, or carries on without the user's settings and so without their permission gates.
   * Its words on stderr are the only sign, and they count only when they name one of those files.
   */
  #checkAccess(stderr: string): void {
    const { agentDir, cwd, command } = this.#spec.process;
    const failsWith = (error: string) =>
      settingsFiles(cwd, agentDir).find((file) => stderr.includes(`${file}: ${error}`));
    const lockedFile = /code: .ELOCKED.,\s+file: .(.*)['"]/.exec(stderr)?.[1]?.replaceAll("\\\\", "\\");
    if (lockedFile === agentDir || failsWith("Lock file is already being held"))
      this.#failStart("locked_out", "The child was locked out of Pi's own files.");
    const barred = command && (failsWith("EROFS") ?? failsWith("EACCES"));
    if (barred)
      this.#failStart("refused", `Pi cannot load ${barred} unless \`command\` lets it make a lock beside it.`);
  }

  #failStart(kind: StartError["kind"], cause: string): void {
    if (this.#failure) return;
    this.#failure = new StartError(kind, kind === "timeout" ? this.#withEvidence(cause) : cause);
    void this.end(false);
  }

  #describeExit({ code, signal, error }: Exit): string {
    if (error) return `The child could not be started: ${error.message}. The \`command\` setting says how to start Pi.`;
    if (code === EXIT_LOCK_LOST) return "Another process took over this session while the child was suspended.";
    const [model] = this.#spec.guest.models;
    const lacksModel = !this.#isReady && /Unknown provider|Model .* not found/.test(this.#stderr);
    if (lacksModel && (model.hasExtensionProvider || model.isVirtual)) return missingExtensionCause(model);
    const end = signal ? `was killed by ${signal}` : `exited with code ${code}`;
    return this.#withEvidence(`The child ${end} ${this.#isReady ? "before it answered" : "while starting"}.`);
  }

  #withEvidence(cause: string): string {
    return `${cause} ${oneLine(this.#stderr, STDERR_TAIL)}`.trim();
  }
}

/** What binds this Pi binds its child, even behind a wrapper that passes on no environment. */
function inheritedRestrictions(): Record<string, string> {
  const variables = Object.entries(process.env as Record<string, string>);
  return Object.fromEntries(variables.filter(([name]) => /^PI_SUBAGENT_|^GIT_CEILING_DIRECTORIES$/.test(name)));
}

function unwrapGuestEvent(record: ChildRecord): ChildRecord {
  const isStatus = record.type === "extension_ui_request" && record.method === "setStatus";
  return isStatus && record.statusKey === CHANNEL
    ? { type: "guest", event: JSON.parse(record.statusText ?? "") }
    : record;
}
