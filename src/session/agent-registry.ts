import { dirname, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { type ExtensionAPI, type ExtensionContext, getAgentDir } from "@earendil-works/pi-coding-agent";
import { AgentFiles, mayCall } from "../agents/catalog.ts";
import { listAgents } from "../agents/listing.ts";
import { writeStarter } from "../agents/starter.ts";
import { readGuards } from "../guards.ts";
import { givenPackages } from "../plan/flags.ts";
import type { Configuration } from "../plan/parent.ts";
import type { Startup } from "../plan/startup.ts";
import { hasSavedTrust } from "../plan/trust.ts";
import { readSettings } from "../settings.ts";
import { oneLine } from "../text.ts";

const GUIDE = fileURLToPath(new URL("../../docs/agents.md", import.meta.url));

/** The settings and agents of this Pi, and what the user is told about them. */
export class AgentRegistry {
  readonly #pi: ExtensionAPI;
  readonly #startup: Startup;
  readonly #files = new AgentFiles();
  #packageRoots: string[] | undefined;
  #announced = new Set<string>();
  readonly #explainedClasses = new Set<string>();

  constructor(pi: ExtensionAPI, startup: Startup) {
    this.#pi = pi;
    this.#startup = startup;
  }

  /** A child's --approve only passes on its parent's decision, which may not have covered project agents. */
  get approvedByFlag(): boolean {
    return this.#startup.flags.projectTrustOverride === true && process.env.PI_SUBAGENT_PROJECT_AGENTS !== "false";
  }

  read(ctx: ExtensionContext): Configuration {
    const { settings, warnings } = readSettings(this.#pi.getSettings());
    const { guards, warnings: guardWarnings } = readGuards(this.#startup.flags.unknownFlags);
    const agentDir = agentDirOf(ctx, this.#startup);
    const projectTrusted = (folder: string) =>
      ctx.isProjectTrusted() && (this.approvedByFlag || hasSavedTrust(folder, agentDir));
    this.#packageRoots ??= givenPackages(this.#startup.flags, agentDir);
    const where = { cwd: ctx.cwd, agentDir, settings, packageRoots: this.#packageRoots, projectTrusted };
    const catalog = this.#files.read(where);
    const ignored = [...guardWarnings, ...warnings];
    const warning = ignored.length > 0 ? [`Ignored: ${ignored.join("; ")}.`] : [];
    return { agentDir, settings, catalog, guards, diagnostics: [...warning, ...catalog.diagnostics] };
  }

  /** The agent list for the system prompt. */
  section(ctx: ExtensionContext): string {
    const { agentDir, catalog, guards, diagnostics } = this.read(ctx);
    if (guards.depth === 0) {
      writeStarter(catalog, agentDir);
      this.#announce(diagnostics, ctx);
    }
    const agents = catalog.entries.flatMap(({ agent }) => (agent && mayCall(guards, agent) ? agent : []));
    const guide = guards.depth === 0 ? `\nTo write an agent, read ${GUIDE}` : "";
    return catalog.refusal ?? listAgents(agents) + guide;
  }

  /** Tells the user, once, that a call asked for a class of model that they have not defined. */
  explainClass(name: string, ctx: ExtensionContext): void {
    if (!ctx.hasUI || this.#explainedClasses.has(name)) return;
    this.#explainedClasses.add(name);
    const setting = JSON.stringify({ subagent: { models: { [name]: "provider/id" } } });
    const advice = `To define it, add ${setting} to settings.json.`;
    ctx.ui.notify(`Subagents: no "${name}" model is defined, so yours was used. ${advice}`, "info");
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

/** An application that embeds Pi gives it a folder as an option, of which only the model runtime keeps a trace. */
export function agentDirOf({ modelRegistry }: ExtensionContext, { isEmbedded }: Startup): string {
  const modelsFile =
    isEmbedded && (modelRegistry as unknown as { runtime?: { modelsPath?: string } }).runtime?.modelsPath;
  return resolve(modelsFile ? dirname(modelsFile) : getAgentDir());
}
