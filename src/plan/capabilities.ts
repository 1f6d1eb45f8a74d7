// Which tools and extensions a child gets.
import { dirname } from "node:path";
import { DefaultPackageManager, getAgentDir, SettingsManager } from "@earendil-works/pi-coding-agent";
import type { Agent } from "../agents/agent.ts";
import { fold } from "../agents/dialects.ts";
import { isPackageSource, locate } from "../child/arguments.ts";
import type { Parent } from "./parent.ts";

export interface Toolset {
  tools?: string[];
  excludeTools: string[];
  required: string[];
  declareMcp?: boolean;
  inherited?: Record<string, boolean>;
  notes: string[];
}

export function toolsFor(agent: Agent, parent: Parent): Toolset {
  const known = Object.keys(parent.tools);
  const spell = (name: string) =>
    known.includes(name) || name.includes("*") ? name : (known.find((each) => fold(each) === fold(name)) ?? name);
  const forbidden = parent.flags.excludeTools ?? [];
  const excludeTools = [...forbidden, ...agent.excludeTools.map(spell)];
  if (!agent.tools) {
    // The child declares the control tool when it has something of its own to control.
    const { subagent_control: _, ...inherited } = parent.tools;
    return { excludeTools, required: [], inherited, notes: [] };
  }

  const named = agent.tools.map(spell);
  const withheld = named.filter((name) => matches(forbidden, name));
  const mayDelegate = parent.guards.depth + 1 < parent.guards.maxDepth;
  const tools = named.filter((name) => !matches(excludeTools, name) && (mayDelegate || name !== "subagent"));
  return {
    tools: tools.includes("subagent") ? [...tools, "subagent_control"] : tools,
    excludeTools,
    required: tools.filter((name) => !name.includes("*") && name !== "subagent_control"),
    declareMcp:
      tools.some((name) => name.startsWith("mcp__")) && !tools.some((name) => /^(codemode|tool_search)$/.test(name)),
    notes: withheld.length > 0 ? [`It ran without ${withheld.join(", ")}, which --exclude-tools takes away.`] : [],
  };
}

function matches(patterns: string[], name: string): boolean {
  const source = (pattern: string) => pattern.replace(/[^\w*]/g, "\\$&").replaceAll("*", ".*");
  return patterns.some((pattern) => new RegExp(`^${source(pattern)}$`).test(name));
}

/** Packages are looked up here, because an offline child would skip one that is not installed without a word. */
export function extensionsFor(agent: Agent, { cwd, approved }: Parent): string[] | undefined {
  return agent.extensions?.map((source) => {
    if (!isPackageSource(source)) return locate(source, dirname(agent.file));
    const agentDir = getAgentDir();
    const settingsManager = SettingsManager.create(cwd, agentDir, { projectTrusted: approved === true });
    const packages = new DefaultPackageManager({ cwd, agentDir, settingsManager });
    const path =
      (approved && packages.getInstalledPath(source, "project")) || packages.getInstalledPath(source, "user");
    if (!path) throw new Error(`Agent "${agent.name}" needs the package ${source}; install it with "pi install".`);
    return path;
  });
}
