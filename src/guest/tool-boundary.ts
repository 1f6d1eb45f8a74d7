// The one boundary on a child's tools. It holds for nested calls too, which the list of active tools does not.

import type { AgentSession, ExtensionAPI, ToolInfo } from "@earendil-works/pi-coding-agent";
import { allows } from "../tool-filter.ts";
import type { Emit, ToolPolicy } from "./protocol.ts";

const MCP_TOOL = /^mcp__|_mcp_resource|\*/;
/** Through these Pi offers the tools that it does not declare to the model. */
const TOOL_FINDERS = ["codemode", "tool_search"];

/** Returns the function that declares the run's tools, and so undoes what a start-up hook did to them. */
export function enforceTools(pi: ExtensionAPI, session: AgentSession, policy: ToolPolicy, emit: Emit): () => void {
  const { allow, deny, inherited } = policy;
  const isAllowed = (name: string) => allows(policy, name);
  process.env.PI_SUBAGENT_TOOLS = JSON.stringify({ allow, deny });
  const mayUseMcp = inherited !== undefined || (allow ?? []).some((name) => MCP_TOOL.test(name));
  if (!mayUseMcp) switchOffMcp(session);

  pi.on("tool_call", ({ toolName }) =>
    isAllowed(toolName) ? undefined : { block: true, reason: `This agent may not use ${toolName}.` },
  );
  // A tool that is registered late activates itself, after every chance to take it off the list.
  pi.on("context_with_system", ({ messages }) => {
    for (const message of messages) {
      if (message.role === "system") message.toolsAdded &&= message.toolsAdded.filter(({ name }) => isAllowed(name));
    }
  });

  const namesMcpTools = !inherited && (allow ?? []).some((name) => name.startsWith("mcp__"));
  const declaresMcpTools = namesMcpTools && !TOOL_FINDERS.some(isAllowed);
  const declareTools = () => {
    const active = pi.getActiveTools();
    const isDeclared = ({ name, exposure }: ToolInfo) => {
      if (inherited) return inherited[name] ?? active.includes(name);
      return declaresMcpTools || exposure === "direct" || exposure === "model-only";
    };
    pi.setActiveTools(pi.getAllTools().flatMap((tool) => (isAllowed(tool.name) && isDeclared(tool) ? tool.name : [])));
  };
  if (declaresMcpTools) pi.on("before_agent_start", () => lateTools(pi).then(declareTools));
  requireTools(pi, policy.required, emit);
  return declareTools;
}

/** MCP servers start in a hook of Pi's built-in extension, which a parked child has not run yet. */
function switchOffMcp({ resourceLoader }: AgentSession): void {
  const mcp = resourceLoader.getExtensions().extensions.find(({ path }) => path === "builtin:mcp");
  mcp?.handlers.clear();
}

/** MCP tools are registered late, so the check waits until just before the first request. */
function requireTools(pi: ExtensionAPI, required: string[], emit: Emit): void {
  const available = () => pi.getAllTools().map(({ name }) => name);
  const missing = () => required.filter((name) => !available().includes(name));
  const unsubscribe = pi.on("turn_start", async (_event, ctx) => {
    unsubscribe();
    if (missing().length > 0) await lateTools(pi);
    const names = missing();
    if (names.length === 0) return;
    emit({ type: "missing_tools", names, available: available() });
    ctx.abort();
  });
}

function lateTools(pi: ExtensionAPI): Promise<unknown> {
  return Promise.allSettled(pi.getPendingNamespaces().map(({ ready }) => ready));
}
