// What the parent can do at this moment, which bounds what its children may.

import type { ToolInfo } from "@earendil-works/pi-coding-agent";
import type { Guards } from "../guards.ts";
import { HARMLESS_TOOLS, HOW_TO_LIFT, type ToolLimit } from "../guest/protocol.ts";
import { WRITING_TOOLS } from "../names.ts";
import type { Settings } from "../settings.ts";
import { allows, matchesAny, type ToolFilter } from "../tool-filter.ts";
import type { Startup } from "./startup.ts";

export interface ParentPowers {
  /** Every tool of the parent's, and whether it is active. */
  tools: Record<string, boolean>;
  /** Those of an MCP adapter, which has a tool named `mcp`. */
  adapterTools: string[];
  /** The filter that the parent's own tools went through. */
  toolFilter: ToolFilter;
  /** Absent when the setting `allowWiderTools` lifts it. */
  toolLimit?: ToolLimit;
  /** Whether any writing tool can be passed on. */
  mayWrite: boolean;
  /** Whether it started with `edit` and `write` switched off, and has one of them now. */
  hasLeftPlanMode: boolean;
}

interface PowerFacts {
  all: ToolInfo[];
  active: string[];
  /** Pi's `defaultTools` setting. */
  defaultTools?: string[];
  /** A gate that the parent has loaded, and that a child would not find as it was. */
  lostGate?: string;
  startup: Startup;
  guards: Guards;
  settings: Settings;
}

/** The tools that Pi starts with. */
export const DEFAULT_TOOLS = ["read", "bash", "edit", "write"];

export function readPowers(facts: PowerFacts): ParentPowers {
  const { guards, startup, settings } = facts;
  const all = facts.all.filter(({ name }) => !guards.tools || allows(guards.tools, name));
  const tools = Object.fromEntries(all.map(({ name }) => [name, facts.active.includes(name)]));
  const toolFilter = filterOf(startup, guards);
  const toolLimit = settings.allowWiderTools ? undefined : limitOf({ ...facts, all }, toolFilter);
  const mayWrite = WRITING_TOOLS.some((name) => !toolLimit?.withheld.includes(name));
  const hasLeftPlanMode =
    isWritingSwitchedOff({ ...facts, active: startup.toolsAtStart ?? facts.active }) && !isWritingSwitchedOff(facts);
  const adapter = all.find(({ name }) => name === "mcp")?.sourceInfo.path;
  const adapterTools = all.flatMap(({ name, sourceInfo }) => (sourceInfo.path === adapter ? name : []));
  return { tools, adapterTools, toolFilter, toolLimit, mayWrite, hasLeftPlanMode };
}

/** Throws when the parent may not write. `work` names what needs to, such as "A flow". */
export function checkMayWrite({ mayWrite, toolLimit }: ParentPowers, work: string): void {
  if (!mayWrite) throw new Error(`${work} needs to write, and ${toolLimit?.reason}`);
}

function limitOf(facts: PowerFacts, filter: ToolFilter): ToolLimit {
  const { all, active, startup, lostGate } = facts;
  const onlyReading = (reason: string) => ({ withheld: WRITING_TOOLS, usable: [], reason: `${reason} ${HOW_TO_LIFT}` });
  if (startup.isEmbedded) return onlyReading("no child can load the checks of the application that embeds Pi.");
  if (lostGate) return onlyReading(`the gate ${lostGate} is no longer as the parent loaded it; the user can /reload.`);
  const isCallable = ({ name, exposure }: ToolInfo) => active.includes(name) || /codemode|deferred/.test(exposure);
  const usable = all.filter(isCallable).map(({ name }) => name);
  if (isWritingSwitchedOff(facts)) {
    // Such an extension filters the shells too, by rules that live in the parent's memory.
    return { ...onlyReading("an extension has switched off the calling agent's edit and write."), usable };
  }
  const mayAct = ({ name, annotations }: ToolInfo) => !HARMLESS_TOOLS.includes(name) && !annotations?.readOnlyHint;
  const bound = all.filter((tool) => startup.toolsAtStart?.includes(tool.name) && mayAct(tool)).map(({ name }) => name);
  return {
    withheld: [...new Set([...WRITING_TOOLS, ...bound])].filter((name) => !usable.includes(name)),
    usable: filter.allow && usable,
    reason: `a child gets no tool that its parent lacks, but for reading. ${HOW_TO_LIFT}`,
  };
}

/** Whether neither `edit` nor `write` is active, though the user set Pi up with one of them. */
function isWritingSwitchedOff({ all, active, defaultTools, startup: { flags }, guards }: PowerFacts): boolean {
  const fromSettings = flags.noBuiltinTools || flags.noTools ? [] : editList(DEFAULT_TOOLS, defaultTools);
  const setUp = guards.tools?.allow ?? editList(fromSettings, flags.tools);
  const editors = all.map(({ name }) => name).filter((name) => name === "edit" || name === "write");
  return editors.some((name) => matchesAny(setUp, name)) && !editors.some((name) => active.includes(name));
}

/** Applies a list as Pi does: plain names replace `base`, and `+name` and `-name` edit it. */
function editList(base: string[], entries: string[] | undefined): string[] {
  if (!Array.isArray(entries)) return base;
  const plain = entries.filter((entry) => !isModifier(entry));
  const added = entries.filter((entry) => entry.startsWith("+")).map((entry) => entry.slice(1));
  const start = plain.length > 0 || entries.length === 0 ? plain : base;
  return [...start, ...added].filter((name) => !entries.includes(`-${name}`));
}

function filterOf({ flags }: Startup, guards: Guards): ToolFilter {
  const listed = flags.tools?.some(isModifier) ? undefined : flags.tools;
  const allow = listed ?? (flags.noTools ? [] : guards.tools?.allow);
  return { allow, deny: [...new Set([...(flags.excludeTools ?? []), ...(guards.tools?.deny ?? [])])] };
}

const isModifier = (entry: string) => /^[+-]/.test(entry);
