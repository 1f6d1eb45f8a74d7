import { isUtf8 } from "node:buffer";
import type { Stats } from "node:fs";
import { isAbsolute, join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { CONFIG_DIR_NAME } from "@earendil-works/pi-coding-agent";
import { messageOf } from "../errors.ts";
import { readBytes } from "../files.ts";
import type { Guards } from "../guards.ts";
import { expandHome } from "../paths.ts";
import type { Settings } from "../settings.ts";
import { clip } from "../text.ts";
import type { Agent } from "./agent.ts";
import { FileCache } from "./file-cache.ts";
import { MAX_AGENTS, markdownIn, projectFolders } from "./folders.ts";
import { nearest, typoFor } from "./nearest.ts";
import { PackageFolders } from "./packages.ts";
import { type Definition, parseAgent, unusable } from "./parse.ts";
import { isUneditedStarter } from "./starter.ts";

type Source = "built in" | "package" | "extra" | "user" | "project";
export type Entry = Definition & { source: Source };

/** Who makes a call. A model is held to more rules than the user or another extension. */
export type Asker = "model" | "user";

export interface Catalog {
  /** Sorted by name, with the winner of each name. Unusable agents are here too. */
  entries: Entry[];
  /** Problems that the user should get a notice of. */
  diagnostics: string[];
  /** The keys in agent files that have no effect here, each once. They deserve no notice. */
  ignoredKeys: string[];
  /** Agents that are switched off or lack trust, with the rest of the sentence that says so. */
  withheld: { name: string; cause: string }[];
  /** Set when no agent can be used. */
  refusal?: string;
}

export interface Where {
  cwd: string;
  agentDir: string;
  settings: Pick<Settings, "agentDirs" | "disabledAgents" | "agents">;
  /** The packages that Pi was given with `-e`. */
  packageRoots?: string[];
  /** Whether `cwd`, or a folder above it, is trusted. Asked only if it has agents, since the trust store is slow. */
  projectTrusted(folder: string): boolean;
}

/** `project` is the folder whose trust the agents in `dir` need. */
interface Folder {
  source: Source;
  dir: string;
  project?: string;
}

const MAX_BYTES = 1024 * 1024;
const BUILT_IN = fileURLToPath(new URL("../../agents/built-in", import.meta.url));

/** The form in which agents' names are compared. */
export const nameKey = (name: string) => name.trim().normalize("NFC").toLowerCase();

/** Finds the agents on disk. Every `read` looks again, and parses only the files that changed. */
export class AgentFiles {
  readonly #parsed = new FileCache<Definition | undefined>();
  readonly #packages = new PackageFolders();

  read(where: Where): Catalog {
    const diagnostics: string[] = [];
    const withheld: Catalog["withheld"] = [];
    const sources = this.#folders(where).flatMap(({ source, dir, project }) => {
      const files = markdownIn(dir, diagnostics);
      if (!project || files.length === 0 || where.projectTrusted(project)) return { source, files };
      const until = `until you run /trust${project === where.cwd ? "" : ` in ${project}`}`;
      diagnostics.push(`The agents in ${dir} are skipped ${until}.`);
      const cause = `is skipped because the project is not trusted; the user can run /trust in ${project}`;
      withheld.push(...files.flatMap((file) => this.#definition(file) ?? []).map(({ name }) => ({ name, cause })));
      return [];
    });
    if (sources.slice(1).reduce((sum, { files }) => sum + files.length, 0) > MAX_AGENTS) {
      const refusal = `The agent folders hold more than ${MAX_AGENTS} files, which is the limit; remove some.`;
      return { entries: [], diagnostics: [refusal], ignoredKeys: [], withheld: [], refusal };
    }

    const winners = this.#winners(sources, diagnostics);
    for (const [name, setting] of Object.entries(where.settings.agents)) {
      const entry = winners.get(nameKey(name));
      const overridden = entry && this.#definition(entry.file, setting);
      if (overridden) winners.set(nameKey(name), { ...overridden, source: entry.source });
      // The agent may be another project's, so only a near miss is reported.
      const meant = !entry && typoFor(nameKey(name), [...winners.keys()]);
      if (meant) diagnostics.push(`The setting subagent.agents.${name} names no agent; did you mean "${meant}"?`);
    }
    for (const name of where.settings.disabledAgents) winners.delete(nameKey(name));

    const entries: Entry[] = [];
    for (const [, entry] of [...winners].sort(([a], [b]) => (a < b ? -1 : 1))) {
      if (entry.agent?.enabled === false) withheld.push({ name: entry.name, cause: "is switched off" });
      else entries.push(entry);
    }
    const errors = entries.flatMap((entry) => entry.error ?? []);
    const notes = entries.flatMap((entry) => entry.notes);
    const ignoredKeys = [...new Set(entries.flatMap((entry) => entry.ignoredKeys))].sort();
    return { entries, diagnostics: [...errors, ...diagnostics, ...notes], ignoredKeys, withheld };
  }

  /** A later folder wins a name. */
  #folders({ cwd, agentDir, settings, packageRoots = [] }: Where): Folder[] {
    const each = (source: Source, dirs: string[], project?: string) => dirs.map((dir) => ({ source, dir, project }));
    const extra = (dir: string) => each("extra", [resolve(cwd, dir)], isAbsolute(dir) ? undefined : cwd);
    const givenPackages = packageRoots.flatMap((root) => this.#packages.declaredBy(root));
    return [
      ...each("built in", [BUILT_IN]),
      ...each("package", this.#packages.installed("user", cwd, agentDir)),
      ...each("package", this.#packages.installed("project", cwd, agentDir), cwd),
      ...each("package", givenPackages),
      ...settings.agentDirs.map(expandHome).flatMap(extra),
      ...each("user", [join(agentDir, "agents")]),
      ...projectFolders(cwd).flatMap((project) => each("project", [join(project, CONFIG_DIR_NAME, "agents")], project)),
    ];
  }

  #winners(sources: { source: Source; files: string[] }[], diagnostics: string[]): Map<string, Entry> {
    const winners = new Map<string, Entry>();
    for (const { source, files } of sources) {
      const named = new Map<string, Definition>();
      for (const definition of files.flatMap((file) => this.#definition(file) ?? [])) {
        const name = nameKey(definition.name);
        const first = named.get(name);
        if (first) diagnostics.push(`${definition.file}: ignored, since ${first.file} is also named "${first.name}"`);
        else named.set(name, definition);
      }
      for (const [name, definition] of named) winners.set(name, { ...definition, source });
    }
    return winners;
  }

  #definition(file: string, setting?: unknown): Definition | undefined {
    try {
      return this.#parsed.get(file, (stats) => readDefinition(file, stats, setting), JSON.stringify(setting));
    } catch (error) {
      return unusable(file, "", messageOf(error));
    }
  }
}

/** The agent of that name. Throws what the caller should be told instead. */
export function findAgent(catalog: Catalog, name: string, asker: Asker = "model"): Agent {
  if (catalog.refusal) throw new Error(catalog.refusal);
  const isNamed = (each: { name: string }) => nameKey(each.name) === nameKey(name);
  const mayStart = (agent: Agent) => asker === "user" || !agent.userOnly;
  const entry = catalog.entries.find(isNamed);
  if (entry?.agent && mayStart(entry.agent)) return entry.agent;
  if (entry?.agent) throw new Error(`Only the user can start "${entry.name}", with /subagents ${entry.name} <task>.`);
  if (entry) throw new Error(`Agent "${entry.name}" is unusable: ${entry.error}`);
  const withheld = catalog.withheld.find(isNamed);
  if (withheld) throw new Error(`Agent "${withheld.name}" ${withheld.cause}.`);

  const agents = catalog.entries.flatMap(({ agent }) => agent ?? []).filter(mayStart);
  const usable = new Map(agents.map((agent) => [agent.name, agent.description]));
  const near = nearest(name, usable.keys()).map((each) => `\n- ${each}: ${clip(usable.get(each) ?? "", 300)}`);
  throw new Error(`Unknown agent: "${clip(name, 100)}".${near.length > 0 ? ` Nearest:${near.join("")}` : ""}`);
}

function readDefinition(file: string, stats: Stats, setting: unknown): Definition | undefined {
  if (!stats.isFile()) return undefined;
  const bytes = readBytes(file, 0, Math.min(stats.size, MAX_BYTES));
  const text = new TextDecoder().decode(bytes);
  if (stats.size > MAX_BYTES) return unusable(file, text, "the file is over the limit of 1 MB");
  // Without its zero bytes, a UTF-16 file still shows its name.
  if (!isUtf8(bytes)) return unusable(file, text.replaceAll("\0", ""), "the file is not UTF-8 text");
  return isUneditedStarter(file, text) ? undefined : parseAgent(file, text, setting);
}

/** Whether the agent that this Pi runs may call `agent`. */
export function mayCall({ agents }: Guards, agent: Agent): boolean {
  return !agents || agents.some((name) => nameKey(name) === nameKey(agent.name));
}
