import { join } from "node:path";
import { CONFIG_DIR_NAME, DefaultPackageManager, SettingsManager } from "@earendil-works/pi-coding-agent";
import { messageOf } from "./errors.ts";
import { textOf } from "./files.ts";

const BUILT_IN_EXTENSIONS = ["llama.cpp", "codemode", "tool-search", "mcp"];

/** The folders in which Pi and its extensions keep their configuration. */
export function configFolders(cwd: string, agentDir: string): [user: string, project: string] {
  return [agentDir, join(cwd, CONFIG_DIR_NAME)];
}

export function settingsFiles(cwd: string, agentDir: string): [user: string, project: string] {
  const [user, project] = configFolders(cwd, agentDir);
  return [join(user, "settings.json"), join(project, "settings.json")];
}

/** Pi's package manager for a folder. It reads the settings without Pi's lock, which starting children contend for. */
export function packageManager(cwd: string, agentDir: string, projectTrusted: boolean): DefaultPackageManager {
  const [global, project] = settingsFiles(cwd, agentDir);
  const settingsManager = SettingsManager.fromStorage(
    { withLock: (scope, use) => use(textOf(scope === "global" ? global : project) || undefined) },
    { projectTrusted },
  );
  // Settings that cannot be read would look like settings without the user's permission gates.
  const [problem] = settingsManager.drainErrors();
  if (problem) throw new Error(`Pi's ${problem.scope} settings cannot be read: ${messageOf(problem.error)}`);
  return new DefaultPackageManager({ cwd, agentDir, settingsManager, builtinExtensions: BUILT_IN_EXTENSIONS });
}
