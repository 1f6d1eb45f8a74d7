// The agent folders that Pi packages declare.
import { join, resolve } from "node:path";
import { isFile, textOf } from "../files.ts";
import { logError } from "../log.ts";
import { packageManager, settingsFiles } from "../pi-packages.ts";
import { FileCache } from "./file-cache.ts";

/** Finds the folders. Files that have not changed are not read again. */
export class PackageFolders {
  readonly #cache = new FileCache<string[]>();

  /** The folders of the packages in the user's or the project's settings. */
  installed(scope: "user" | "project", cwd: string, agentDir: string): string[] {
    const [user, project] = settingsFiles(cwd, agentDir);
    const roots = this.#read<Settings>(scope === "user" ? user : project, ({ packages = [] }) => {
      // Pi runs no command to find a project's packages, so that is safe before the project is trusted.
      const manager = packageManager(cwd, agentDir, scope === "project");
      const sources = packages.map((entry) => (typeof entry === "string" ? entry : entry.source));
      return sources.flatMap((source) => manager.getInstalledPath(source, scope) ?? []);
    });
    return roots.flatMap((root) => this.declaredBy(root));
  }

  /** The folders of the package at `root`, if there is one. */
  declaredBy(root: string): string[] {
    return this.#read<Manifest>(join(root, "package.json"), ({ pi, "pi-subagents": peer }) =>
      [pi?.subagents?.agents ?? [], peer?.agents ?? []].flat().map((folder) => resolve(root, folder)),
    );
  }

  #read<Json>(file: string, use: (json: Json) => string[]): string[] {
    try {
      // Trimming also takes a byte order mark away.
      return isFile(file) ? this.#cache.get(file, () => use(JSON.parse(textOf(file).trim()))) : [];
    } catch (error) {
      return logError(`looking for packages' agents in ${file}`, error) ?? [];
    }
  }
}

type Settings = { packages?: (string | { source: string })[] };
type Manifest = { pi?: { subagents?: { agents?: string[] } }; "pi-subagents"?: { agents?: string[] } };
