import {
  type ExtensionAPI,
  type ExtensionContext,
  hasTrustRequiringProjectResources,
  parseArgs,
} from "@earendil-works/pi-coding-agent";
import { isPiCommand, piTooOld } from "./host.ts";
import type { Startup } from "./plan/startup.ts";
import type { AgentRegistry } from "./session/agent-registry.ts";
import type { SubagentSession } from "./session/session.ts";
import type { Widget } from "./ui/widget.ts";

const TOOLS_AT_START = Symbol.for("pi-subagent:tools-at-start");
const FIND_EVENT = "pi-subagent:bootstrap";

/** What is known from Pi's start, and the way to the parts that load on first need. Each Pi session has one. */
export class Bootstrap implements Startup {
  readonly isEmbedded = !isPiCommand();
  readonly flags = parseArgs(this.isEmbedded ? [] : process.argv.slice(2));
  readonly loadedAt = Date.now();
  trustWasAsked = false;
  toolsAtStart: string[] | undefined;
  /** The widget exists once the session does, in the TUI. */
  widget: Widget | undefined;
  readonly #pi: ExtensionAPI;
  #registry: Promise<AgentRegistry> | undefined;
  #session: Promise<SubagentSession> | undefined;

  constructor(pi: ExtensionAPI) {
    this.#pi = pi;
    pi.events.on(FIND_EVENT, (found) => (found as Bootstrap[]).push(this));
    pi.on("session_start", (_event, ctx) => this.#noteTrust(ctx));
    // This event follows every extension's `session_start`.
    pi.on("resources_discover", (_event, ctx) => this.#noteTools(ctx));
    pi.on("session_shutdown", async ({ reason }) => (await this.#session)?.close(reason));
  }

  /** Pi's loader gives each extension its own copy of this module, so the copies find each other over its event bus. */
  static find(pi: ExtensionAPI, ctx: ExtensionContext): Bootstrap {
    const problem = piTooOld();
    if (problem) throw new Error(problem);
    const found: Bootstrap[] = [];
    pi.events.emit(FIND_EVENT, found);
    if (found[0]) return found[0];
    const created = new Bootstrap(pi);
    created.#noteTrust(ctx);
    return created;
  }

  registry(): Promise<AgentRegistry> {
    this.#registry ??= import("./session/agent-registry.ts").then(
      ({ AgentRegistry }) => new AgentRegistry(this.#pi, this),
    );
    return this.#registry;
  }

  session(ctx: ExtensionContext): Promise<SubagentSession> {
    this.#session ??= this.#createSession(ctx);
    return this.#session;
  }

  async #createSession(ctx: ExtensionContext): Promise<SubagentSession> {
    const registry = await this.registry();
    const session = new (await import("./session/session.ts")).SubagentSession(this.#pi, ctx, this, registry);
    if (ctx.mode === "tui") {
      this.widget = new (await import("./ui/widget.ts")).Widget(this.#pi, ctx.ui, session.supervisor);
      session.onStart.push((runs) => this.widget?.add(runs));
    }
    return session;
  }

  #noteTools({ sessionManager }: ExtensionContext): void {
    // A reload replaces this object, and not Pi's session.
    const lasting = sessionManager as { [TOOLS_AT_START]?: string[] };
    lasting[TOOLS_AT_START] ??= this.#pi.getActiveTools();
    this.toolsAtStart = lasting[TOOLS_AT_START];
  }

  #noteTrust(ctx: ExtensionContext): void {
    this.trustWasAsked = hasTrustRequiringProjectResources(ctx.cwd);
  }
}
