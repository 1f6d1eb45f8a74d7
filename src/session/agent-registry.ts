import {
  type ExtensionAPI,
  type ExtensionContext,
  getAgentDir,
  ProjectTrustStore,
} from "@earendil-works/pi-coding-agent";
import { AgentFiles, type Catalog, writeStarter } from "../agents/catalog.ts";
import { listAgents } from "../agents/listing.ts";
import type { Guards } from "../guards.ts";
import { readGuards } from "../guards.ts";
import { logError } from "../log.ts";
import type { Startup } from "../plan/parent.ts";
import { readSettings, type Settings } from "../settings.ts";
import { oneLine } from "../text.ts";

export interface AgentsAndSettings {
  settings: Settings;
  catalog: Catalog;
  guards: Guards;
  /** The problems in the flags, the settings and the agent files. */
  diagnostics: string[];
}

/** The settings and agents of this Pi, and what the user is told about them. */
export class AgentRegistry {
  readonly #pi: ExtensionAPI;
  readonly #startup: Startup;
  readonly #files = new AgentFiles();
  #announced = new Set<string>();

  constructor(pi: ExtensionAPI, startup: Startup) {
    this.#pi = pi;
    this.#startup = startup;
  }

  /** A child's --approve only passes on its parent's decision, which may not have covered project agents. */
  get approvedByFlag(): boolean {
    return this.#startup.flags.projectTrustOverride === true && process.env.PI_SUBAGENT_PROJECT_AGENTS !== "false";
  }

  read(ctx: ExtensionContext): AgentsAndSettings {
    const { settings, warnings } = readSettings(this.#pi.getSettings());
    const { guards, warnings: guardWarnings } = readGuards(this.#startup.flags.unknownFlags);
    const projectTrusted = () => ctx.isProjectTrusted() && (this.approvedByFlag || savedTrust(ctx.cwd));
    const catalog = this.#files.read({ cwd: ctx.cwd, settings, projectTrusted });
    const ignored = [...guardWarnings, ...warnings];
    const warning = ignored.length > 0 ? [`Ignored: ${ignored.join("; ")}.`] : [];
    return { settings, catalog, guards, diagnostics: [...warning, ...catalog.diagnostics] };
  }

  /** The agent list for the system prompt. */
  section(ctx: ExtensionContext): string {
    const { catalog, guards, diagnostics } = this.read(ctx);
    if (guards.depth === 0) {
      writeStarter(catalog);
      this.#announce(diagnostics, ctx);
    }
    return catalog.refusal ?? listAgents(catalog.entries.flatMap(({ agent }) => agent ?? []));
  }

  #announce(diagnostics: string[], ctx: ExtensionContext): void {
    const news = diagnostics.filter((each) => !this.#announced.has(each));
    this.#announced = new Set(diagnostics);
    if (news.length === 0) return;
    const shown = news.toSorted((a, b) => Number(b.includes("/trust")) - Number(a.includes("/trust"))).slice(0, 2);
    const more = news.length > shown.length ? [`${news.length - shown.length} more in /subagents`] : [];
    tell(ctx, `Subagents: ${[...shown.map((each) => oneLine(each, 400)), ...more].join("\n")}`, "warning");
  }
}

/** Without a UI, Pi drops notices. Stdout is the answer's there, so they go to stderr. */
export function tell(ctx: ExtensionContext, text: string, level: "info" | "warning"): void {
  if (ctx.hasUI) ctx.ui.notify(text, level);
  else process.stderr.write(`${text}\n`);
}

function savedTrust(cwd: string): boolean {
  try {
    return new ProjectTrustStore(getAgentDir()).get(cwd) === true;
  } catch (error) {
    // A store that is locked or malformed vouches for nothing.
    logError("reading the trust store", error);
    return false;
  }
}
