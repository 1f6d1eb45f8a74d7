// The agent folders that installed Pi packages declare.
import { existsSync, readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { CONFIG_DIR_NAME, DefaultPackageManager, SettingsManager } from "@earendil-works/pi-coding-agent";
import { logError } from "../log.ts";
import { FileCache } from "./file-cache.ts";

type Scope = "user" | "project";

export class PackageFolders {
  readonly #cache = new FileCache<string[]>();

  /** The folders of the packages in the user's or the project's settings. Unchanged files are not read again. */
  of(scope: Scope, cwd: string, agentDir: string): string[] {
    const settings = join(scope === "user" ? agentDir : join(cwd, CONFIG_DIR_NAME), "settings.json");
    const roots = this.#read(settings, (text) => installedPaths(text, scope, cwd, agentDir));
    return roots.flatMap((root) => this.#read(join(root, "package.json"), (text) => declaredFolders(text, root)));
  }

  #read(file: string, parse: (text: string) => string[]): string[] {
    try {
      return existsSync(file) ? this.#cache.get(file, () => parse(new TextDecoder().decode(readFileSync(file)))) : [];
    } catch (error) {
      logError(`looking for packages' agents in ${file}`, error);
      return [];
    }
  }
}

/** Pi's own reader of settings takes a lock that starting children need, so the manager gets them from memory. */
function installedPaths(settings: string, scope: Scope, cwd: string, agentDir: string): string[] {
  const { packages = [], npmCommand } = JSON.parse(settings);
  // The project may be untrusted, so it does not get to name a command.
  const settingsManager = SettingsManager.inMemory(scope === "user" ? { npmCommand } : {});
  const manager = new DefaultPackageManager({ cwd, agentDir, settingsManager });
  return packages.flatMap((entry: string | { source: string }) => {
    return manager.getInstalledPath(typeof entry === "string" ? entry : entry.source, scope) ?? [];
  });
}

function declaredFolders(manifest: string, root: string): string[] {
  const { pi, "pi-subagents": peer } = JSON.parse(manifest);
  return [pi?.subagents?.agents ?? [], peer?.agents ?? []].flat().map((folder) => resolve(root, folder));
}
