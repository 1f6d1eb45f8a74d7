// Reads OpenCode's `permission` map as tool lists. A child has nobody to ask, so "ask" counts as "deny".

import { READ_ONLY_TOOLS } from "../names.ts";
import { isMap } from "../settings.ts";
import { fold } from "./dialects.ts";
import type { Field } from "./frontmatter.ts";
import { allow, allowSubagents, type Draft, denyAsOpenCode, omit } from "./tool-lists.ts";
import { READING_GIT } from "./tool-names.ts";
import { choice, refuseUnenforceable } from "./values.ts";

interface Permission {
  tool: string;
  action: "allow" | "ask" | "deny";
  /** The patterns that are allowed although the rest of the tool is not. */
  exceptions: string[];
}

export function readPermission(draft: Draft, field: Field, value: unknown): void {
  const { agent } = draft;
  const permissions = entriesOf(value).map(([tool, rules]) => permissionOf(field, tool, rules));
  const denied: string[] = [];
  let readsGit = false;
  for (const { tool, action, exceptions } of permissions.filter(({ action }) => action !== "allow")) {
    const kind = fold(tool);
    const areNames = exceptions.every((pattern) => !pattern.includes("*"));
    if (kind === "task" && areNames) allowSubagents(agent, exceptions);
    else if (kind === "skill" && areNames) agent.skills = exceptions;
    else if (isEnforceable(kind, exceptions)) {
      denied.push(tool);
      readsGit ||= exceptions.length > 0;
    } else refuseUnenforceable(field, `${tool}: ${exceptions.join(", ") || action}`);
    if (action === "ask" && tool !== "*" && exceptions.length === 0) omit(agent, [tool]);
  }

  const hadShell = agent.tools?.includes("bash") ?? !agent.excludeTools.includes("bash");
  denyAsOpenCode(draft, field, denied);
  if (denied.includes("*")) {
    // The last matching rule wins, so only what follows "*" is allowed.
    const later = permissions.slice(permissions.findIndex(({ tool }) => tool === "*"));
    const granted = later.filter(({ tool, action, exceptions }) => {
      return action === "allow" || (fold(tool) === "task" && exceptions.length > 0);
    });
    const tools = granted.flatMap(({ tool }) => (fold(tool) === "edit" ? ["edit", "write"] : tool));
    allow(draft, field, tools);
  }
  // Only an allowlist can add `git_read`, so an agent without one gets OpenCode's file tools.
  if (readsGit && hadShell) {
    agent.tools = [...new Set([...(agent.tools ?? [...READ_ONLY_TOOLS, "edit", "write"]), "git_read"])];
  }
}

/** A rule by pattern can be read only if it allows everything, or forbids everything but some exceptions. */
function permissionOf(field: Field, tool: string, rules: unknown): Permission {
  const actions = new Map(
    entriesOf(rules).map(([pattern, action]) => [pattern, choice(field, action, ["allow", "ask", "deny"])]),
  );
  const exceptions = [...actions.keys()].filter((pattern) => actions.get(pattern) === "allow");
  if (exceptions.length === actions.size) return { tool, action: "allow", exceptions: [] };
  const action = actions.get("*") ?? "allow";
  const forbidden = [...actions.keys()].find((pattern) => !exceptions.includes(pattern));
  if (action === "allow") refuseUnenforceable(field, `${tool}: ${forbidden}`);
  return { tool, action, exceptions };
}

function isEnforceable(kind: string, exceptions: string[]): boolean {
  if (kind === "bash") return exceptions.every((pattern) => READING_GIT.test(pattern));
  return exceptions.length === 0 && !/director|path/.test(kind);
}

/** A lone action applies to everything. */
function entriesOf(value: unknown): [string, unknown][] {
  return isMap(value) ? Object.entries(value) : [["*", value]];
}
