// Drives a real Pi over RPC.
import { spawn } from "node:child_process";
import { EventEmitter, once } from "node:events";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

export const ROOT = fileURLToPath(new URL("../..", import.meta.url)).replace(/[\\/]$/, "");
export const PI_PACKAGE = join(ROOT, "node_modules/@earendil-works/pi-coding-agent");
export const PI = join(PI_PACKAGE, "dist/bundle/cli.js");

/** The arguments that load one of Pi's own example extensions. */
export const example = (name) => ["-e", join(PI_PACKAGE, "examples/extensions", name)];

/** Takes the random ids out of results' headers, so that a test can spell the rest. `content` keeps them. */
export const withoutIds = (text) => text?.replace(/ id=r\w{6}\]/g, "]");

export class Rpc extends EventEmitter {
  events = [];
  bytes = 0;
  stderr = "";
  keep = true;
  #ids = 0;

  constructor(args, options) {
    super();
    this.setMaxListeners(0);
    const [program, ...first] = options.program ?? [process.execPath, ...(options.nodeArgs ?? []), PI];
    this.process = spawn(program, [...first, "--mode", "rpc", ...args], options);
    this.exited = once(this.process, "exit");
    this.process.stdin.on("error", () => {});
    this.process.stderr.on("data", (text) => {
      this.stderr += text;
    });
    let rest = "";
    this.process.stdout.setEncoding("utf8").on("data", (text) => {
      this.bytes += Buffer.byteLength(text);
      const lines = text.split("\n");
      lines[0] = rest + lines[0];
      rest = lines.pop();
      for (const event of lines.map((line) => JSON.parse(line))) {
        if (this.keep) this.events.push(event);
        this.emit("event", event);
      }
    });
  }

  write(record) {
    this.process.stdin.write(`${JSON.stringify(record)}\n`);
  }

  /** The next event that matches. Rejects if Pi exits first. */
  next(matches) {
    const test = typeof matches === "string" ? (event) => event.type === matches : matches;
    const promise = new Promise((resolve, reject) => {
      const onExit = () => reject(new Error(`Pi exited: ${this.stderr}`));
      const listener = (event) => {
        if (!test(event)) return;
        this.off("event", listener);
        this.process.off("close", onExit);
        resolve(event);
      };
      this.on("event", listener);
      this.process.setMaxListeners(0).once("close", onExit);
    });
    promise.catch(() => {});
    return promise;
  }

  async send(type, fields = {}) {
    const id = `test-${this.#ids++}`;
    const reply = this.next((event) => event.id === id);
    this.write({ id, type, ...fields });
    const { success, data, error } = await reply;
    if (!success) throw new Error(error);
    return data;
  }

  /** Prompts, and resolves with the results of the tools that ran until Pi settled. */
  prompt(message) {
    const results = [];
    let accepted = false;
    const settled = this.next((event) => {
      accepted ||= event.command === "prompt";
      if (event.type === "tool_execution_end" && !event.parentToolCallId) {
        results.push({ ...event.result, text: withoutIds(event.result.content[0]?.text), isError: event.isError });
      }
      return accepted && event.type === "agent_settled";
    });
    const done = this.send("prompt", { message, streamingBehavior: "followUp" })
      .then(() => settled)
      .then(() => results);
    done.catch(() => {});
    return done;
  }

  get notices() {
    return this.events.filter(({ method }) => method === "notify").map(({ message }) => message);
  }

  async quit() {
    this.process.stdin.end();
    await this.exited;
  }
}
