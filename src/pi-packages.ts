import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { CONFIG_DIR_NAME, DefaultPackageManager, SettingsManager } from "@earendil-works/pi-coding-agent";
import { messageOf } from "./errors.ts";

const BUILT_IN_EXTENSIONS = ["llama.cpp", "codemode", "tool-search", "mcp"];

/** Pi's package manager for a folder. It reads the settings without Pi's lock, which starting children contend for. */
export function packageManager(cwd: string, agentDir: string, projectTrusted: boolean): DefaultPackageManager {
  const read = (scope: string) => {
    const file = join(scope === "global" ? agentDir : join(cwd, CONFIG_DIR_NAME), "settings.json");
    return existsSync(file) ? readFileSync(file, "utf8") : undefined;
  };
  const settingsManager = SettingsManager.fromStorage(
    { withLock: (scope, use) => use(read(scope)) },
    { projectTrusted },
  );
  // Settings that cannot be read would look like settings without the user's permission gates.
  const [problem] = settingsManager.drainErrors();
  if (problem) throw new Error(`Pi's ${problem.scope} settings cannot be read: ${messageOf(problem.error)}`);
  return new DefaultPackageManager({ cwd, agentDir, settingsManager, builtinExtensions: BUILT_IN_EXTENSIONS });
}
