// The one boundary on a child's tools. It holds for nested calls too, which the list of active tools does not.

import type { AgentSession, ExtensionAPI, ToolInfo } from "@earendil-works/pi-coding-agent";
import { isQuestion } from "../gates.ts";
import { allows, matchesAny, type ToolFilter } from "../tool-filter.ts";
import {
  type Emit,
  type Guest,
  HARMLESS_TOOLS,
  RESULT_TOOL,
  TOOL_FINDERS,
  type ToolPolicy,
  withoutTools,
} from "./protocol.ts";

const MCP_TOOL = /^mcp__|_mcp_resource|\*/;

export class ToolBoundary {
  readonly #pi: ExtensionAPI;
  readonly #policy: ToolPolicy;
  /** MCP tools are declared when the agent names some, and has no tool through which Pi would offer them. */
  readonly #declaresMcpTools: boolean;
  readonly #session: AgentSession;

  constructor({ pi, session, emit }: Guest, policy: ToolPolicy) {
    this.#pi = pi;
    this.#session = session;
    this.#policy = policy;
    const { allow, deny, inherited, limit } = policy;
    const listed = inherited ? [] : (allow ?? []);
    this.#declaresMcpTools =
      listed.some((name) => name.startsWith("mcp__")) && !TOOL_FINDERS.some((name) => this.allows(name));
    // This child's own children are bound by what it was given.
    const withheld = limit?.withheld ?? [];
    const given = allow?.filter((name) => !withheld.includes(name));
    process.env.PI_SUBAGENT_TOOLS = JSON.stringify({ allow: given, deny } satisfies ToolFilter);
    if (!inherited && !listed.some((name) => MCP_TOOL.test(name))) switchOffMcp(session);

    pi.on("tool_call", (event) =>
      this.allows(event.toolName) || isQuestion(event)
        ? undefined
        : { block: true, reason: `This agent may not use ${event.toolName}.` },
    );
    if (this.#declaresMcpTools) pi.on("before_agent_start", () => lateTools(pi).then(() => this.declare()));
    // MCP tools are registered late, so the check waits until just before the first request.
    const unsubscribe = pi.on("turn_start", async (_event, ctx) => {
      unsubscribe();
      if (!(await this.#checkTools(emit))) ctx.abort();
    });
  }

  allows(name: string): boolean {
    return name === RESULT_TOOL || (allows(this.#policy, name) && this.#isWithinLimit(name));
  }

  /** Makes the run's tools the active ones, and so undoes what a start-up hook or an earlier run did to them. */
  declare(): void {
    const { inherited } = this.#policy;
    const active = this.#pi.getActiveTools();
    const isDeclared = ({ name, exposure }: ToolInfo) => {
      if (inherited) return inherited[name] ?? (name === RESULT_TOOL || active.includes(name));
      return this.#declaresMcpTools || exposure === "direct" || exposure === "model-only";
    };
    const tools = this.#pi.getAllTools().filter((tool) => this.allows(tool.name) && isDeclared(tool));
    this.#pi.setActiveTools(tools.map(({ name }) => name));
  }

  #isWithinLimit(name: string): boolean {
    const { limit } = this.#policy;
    if (limit?.withheld.includes(name)) return false;
    if (!limit?.usable || limit.usable.includes(name) || HARMLESS_TOOLS.includes(name)) return true;
    return this.#session.getToolDefinition(name)?.annotations?.readOnlyHint === true;
  }

  /** Reports what the agent asks for and does not get. Resolves with false when the run cannot go on. */
  async #checkTools(emit: Emit): Promise<boolean> {
    const { required, optional, limit, inherited, ownExtensions } = this.#policy;
    const available = () => this.#pi.getAllTools().map(({ name }) => name);
    const missing = (wanted: string[]) =>
      wanted.filter((entry) => !available().some((name) => matchesAny([entry], name)));
    if (missing([...required, ...optional]).length > 0) await lateTools(this.#pi);
    const notes = withoutTools(missing(optional));
    const isWanted = (name: string) => allows(this.#policy, name) && (!inherited || inherited[name]);
    // The parent has reported those that it withheld by name.
    const beyondLimit = available().filter(
      (name) => isWanted(name) && !limit?.withheld.includes(name) && !this.allows(name),
    );
    notes.push(...withoutTools(beyondLimit, limit?.reason));
    for (const { path, tools } of ownExtensions ? this.#session.resourceLoader.getExtensions().extensions : []) {
      const names = [...tools.keys()].filter((name) => !HARMLESS_TOOLS.includes(name) && name !== RESULT_TOOL);
      if (!names.some((name) => allows(this.#policy, name)))
        notes.push(...withoutTools(names, `the agent loads ${path}, but its "tools" leave that out.`));
    }
    for (const text of notes) emit({ type: "note", text });

    const names = missing(required);
    if (names.length > 0) emit({ type: "missing_tools", names, available: available() });
    return names.length === 0;
  }
}

/** MCP servers start in a hook of Pi's built-in extension, which a parked child has not run yet. */
function switchOffMcp({ resourceLoader }: AgentSession): void {
  const mcp = resourceLoader.getExtensions().extensions.find(({ path }) => path === "builtin:mcp");
  mcp?.handlers.clear();
}

function lateTools(pi: ExtensionAPI): Promise<unknown> {
  return Promise.allSettled(pi.getPendingNamespaces().map(({ ready }) => ready));
}
