import {
  type ExtensionAPI,
  type ExtensionContext,
  hasTrustRequiringProjectResources,
  parseArgs,
} from "@earendil-works/pi-coding-agent";
import type { Guards } from "./guards.ts";
import { readGuards } from "./guards.ts";
import { WARM_EVENT } from "./guest/protocol.ts";
import type { AgentRegistry } from "./session/agent-registry.ts";
import type { Host } from "./session/session.ts";

const FIND_EVENT = "pi-subagent:link";

/** What is known from Pi's start, and the way to the parts that load on first need. One for each Pi session. */
export class Bootstrap {
  readonly flags = parseArgs(process.argv.slice(2));
  readonly guards: Guards;
  readonly warnings: string[];
  /** Whether Pi had project files to decide on. Asked at the start: files that appear later were never approved. */
  trustWasAsked = false;
  readonly #pi: ExtensionAPI;
  #roster: Promise<AgentRegistry> | undefined;
  #host: Promise<Host> | undefined;

  constructor(pi: ExtensionAPI) {
    this.#pi = pi;
    ({ guards: this.guards, warnings: this.warnings } = readGuards(this.flags.unknownFlags));
    let current: ExtensionContext | undefined;
    pi.events.on(FIND_EVENT, (found) => (found as Bootstrap[]).push(this));
    pi.events.on(WARM_EVENT, async () => {
      if (current && pi.getActiveTools().includes("subagent")) (await this.roster()).read(current);
    });
    pi.on("session_start", (_event, ctx) => {
      current = ctx;
      this.trustWasAsked = hasTrustRequiringProjectResources(ctx.cwd);
    });
    pi.on("session_shutdown", async ({ reason }) => (await this.#host)?.close(reason));
  }

  /** Pi's loader gives each extension its own copy of this module, so they find each other over its event bus. */
  static of(pi: ExtensionAPI, ctx: ExtensionContext): Bootstrap {
    const found: Bootstrap[] = [];
    pi.events.emit(FIND_EVENT, found);
    return found[0] ?? Object.assign(new Bootstrap(pi), { trustWasAsked: hasTrustRequiringProjectResources(ctx.cwd) });
  }

  roster(): Promise<AgentRegistry> {
    this.#roster ??= import("./session/agent-registry.ts").then(
      ({ AgentRegistry }) => new AgentRegistry(this.#pi, this),
    );
    return this.#roster;
  }

  host(ctx: ExtensionContext): Promise<Host> {
    this.#host ??= this.roster().then(
      async (roster) => new (await import("./session/session.ts")).Host(this.#pi, ctx, this, roster),
    );
    return this.#host;
  }
}
