import { isUtf8 } from "node:buffer";
import { constants, copyFileSync, type Dirent, mkdirSync, readdirSync, realpathSync, statSync } from "node:fs";
import { isAbsolute, join, resolve, sep } from "node:path";
import { fileURLToPath } from "node:url";
import { CONFIG_DIR_NAME, getAgentDir } from "@earendil-works/pi-coding-agent";
import { messageOf } from "../errors.ts";
import { expandHome, readBytes } from "../files.ts";
import type { Settings } from "../settings.ts";
import { clip } from "../text.ts";
import { type Agent, type Definition, parseAgent, unusable } from "./agent.ts";
import { nearest } from "./nearest.ts";

export type Entry = Definition & { source: "built in" | "extra" | "user" | "project" };

export interface Catalog {
  /** Sorted by name, with the winner of each name. Unusable agents are here too. */
  entries: Entry[];
  diagnostics: string[];
  /** Set when no agent can be used. */
  refusal?: string;
}

export interface Where {
  cwd: string;
  settings: Pick<Settings, "agentDirs" | "disabledAgents">;
  /** Asked only when the project has agents, because Pi's trust store is slow to read. */
  projectTrusted(): boolean;
}

const MAX_AGENTS = 2000;
const MAX_BYTES = 1024 * 1024;
const BUILT_IN = fileURLToPath(new URL("../../agents/built-in", import.meta.url));

const identity = (name: string) => name.normalize("NFC").toLowerCase();

/** Finds the agents on disk. Every `read` looks again, and parses only the files that changed. */
export class AgentFiles {
  #parsed = new Map<string, { stamp: string; definition?: Definition }>();

  read({ cwd, settings, projectTrusted }: Where): Catalog {
    const diagnostics: string[] = [];
    const userDir = join(getAgentDir(), "agents");
    const extras = settings.agentDirs.map(expandHome);
    const sources = [
      { source: "built in" as const, dir: BUILT_IN, inProject: false },
      ...extras.map((dir) => ({ source: "extra" as const, dir: resolve(cwd, dir), inProject: !isAbsolute(dir) })),
      { source: "user" as const, dir: userDir, inProject: false },
      { source: "project" as const, dir: join(cwd, CONFIG_DIR_NAME, "agents"), inProject: true },
    ].flatMap(({ source, dir, inProject }) => {
      const files = markdownIn(dir, diagnostics);
      if (!inProject || files.length === 0 || projectTrusted()) return { source, files };
      diagnostics.push(`The agents in ${dir} are skipped until you run /trust.`);
      return [];
    });
    if (sources.slice(1).reduce((sum, { files }) => sum + files.length, 0) > MAX_AGENTS) {
      const refusal = `The agent folders hold more than ${MAX_AGENTS} files, which is the limit; remove some.`;
      return { entries: [], diagnostics: [refusal], refusal };
    }

    const winners = new Map<string, Entry>();
    for (const { source, files } of sources) {
      const named = new Map<string, Definition>();
      for (const definition of files.flatMap((file) => this.#definition(file) ?? [])) {
        const first = named.get(identity(definition.name));
        if (first) diagnostics.push(`${definition.file}: ignored, since ${first.file} is also named "${first.name}"`);
        else named.set(identity(definition.name), definition);
      }
      for (const [name, definition] of named) winners.set(name, { ...definition, source });
    }
    for (const name of settings.disabledAgents) winners.delete(identity(name));
    const entries = [...winners].sort(([a], [b]) => (a < b ? -1 : 1)).map(([, entry]) => entry);
    const errors = entries.flatMap((entry) => entry.error ?? []);
    return { entries, diagnostics: [...errors, ...diagnostics, ...entries.flatMap((entry) => entry.notes)] };
  }

  #definition(file: string): Definition | undefined {
    try {
      const stats = statSync(file);
      const stamp = `${stats.ino} ${stats.size} ${stats.mtimeMs} ${stats.ctimeMs}`;
      const known = this.#parsed.get(file);
      if (known?.stamp === stamp) return known.definition;
      if (!stats.isFile()) return undefined;
      const bytes = readBytes(file, 0, Math.min(stats.size, MAX_BYTES));
      const fault = stats.size > MAX_BYTES ? "over the limit of 1 MB" : !isUtf8(bytes) && "not UTF-8 text";
      const text = new TextDecoder().decode(bytes);
      const definition = fault
        ? unusable(file, text.replaceAll("\0", ""), `the file is ${fault}`)
        : parseAgent(file, text);
      this.#parsed.set(file, { stamp, definition });
      return definition;
    } catch (error) {
      return unusable(file, "", messageOf(error));
    }
  }
}

/** Gives a user with no agents of their own one to edit. */
export function writeStarter({ entries, refusal }: Catalog): void {
  const own = entries.some(({ source }) => source === "user" || source === "project");
  const explore = entries.find(({ name, source }) => name === "explore" && source === "built in");
  if (own || refusal || !explore) return;
  try {
    mkdirSync(join(getAgentDir(), "agents"), { recursive: true });
    copyFileSync(explore.file, join(getAgentDir(), "agents", "explore.md"), constants.COPYFILE_EXCL);
  } catch {
    // A read-only folder costs the user nothing: the built-in is the same agent.
  }
}

/** The agent of that name. Throws what the caller should be told instead. */
export function findAgent({ entries, refusal }: Catalog, name: string): Agent {
  if (refusal) throw new Error(refusal);
  const entry = entries.find((each) => identity(each.name) === identity(name.trim()));
  if (entry?.agent) return entry.agent;
  if (entry) throw new Error(`Agent "${entry.name}" is unusable: ${entry.error}`);
  const usable = new Map(entries.flatMap(({ agent }) => (agent ? [[agent.name, agent.description] as const] : [])));
  const near = nearest(name, usable.keys()).map((each) => `\n- ${each}: ${clip(usable.get(each) ?? "", 300)}`);
  throw new Error(`Unknown agent: "${clip(name, 100)}".${near.length > 0 ? ` Nearest:${near.join("")}` : ""}`);
}

/** In a stable order. Stops soon after the limit, so a folder as large as a home directory is refused quickly. */
function markdownIn(root: string, diagnostics: string[]): string[] {
  const files: string[] = [];
  const seen = new Set<string>();
  const walk = (dir: string) => {
    let children: Dirent[];
    try {
      const real = realpathSync.native(dir);
      if (seen.has(real)) return;
      seen.add(real);
      children = readdirSync(dir, { withFileTypes: true });
    } catch (error) {
      const absent = /^(ENOENT|ENOTDIR|ELOOP)$/.test((error as NodeJS.ErrnoException).code ?? "");
      if (!absent) diagnostics.push(`${dir}: ${messageOf(error)}`);
      return;
    }
    for (const child of children.sort((a, b) => (a.name < b.name ? -1 : 1))) {
      if (files.length > MAX_AGENTS) return;
      if (child.name.startsWith(".") || child.name === "node_modules") continue;
      if (!child.isDirectory() && /\.md$/i.test(child.name)) files.push(dir + sep + child.name);
      else if (!child.isFile()) walk(dir + sep + child.name);
    }
  };
  walk(root);
  return files;
}
