// The copy of `explore` that a user with no agents gets to edit. Its second line holds a digest of the rest.
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { digest } from "../digest.ts";
import type { Catalog } from "../library.d.ts";
import { logError } from "../log.ts";

const MARK = /^# Starter (\w+):.*\n/m;

export function writeStarter({ entries }: Catalog, agentDir: string): void {
  const file = join(agentDir, "agents", "explore.md");
  const hasOwnAgents = entries.some(({ source }) => source === "user" || source === "project");
  const explore = entries.find(({ name, source }) => name === "explore" && source === "built in");
  if (hasOwnAgents || !explore || existsSync(file)) return;
  try {
    const text = withLineFeeds(readFileSync(explore.file, "utf8"));
    const mark = `# Starter ${digest([text], 8)}: the built-in explore is used until you edit this file.\n`;
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(file, text.replace("\n", `\n${mark}`), { flag: "wx" });
  } catch (error) {
    // A read-only folder costs the user nothing, because the built-in is the same agent.
    logError("writing the starter agent", error);
  }
}

/** Whether a file is the starter as it was written, by this release or an earlier one. */
export function isUneditedStarter(file: string, text: string): boolean {
  if (!file.endsWith("explore.md")) return false;
  const saved = withLineFeeds(text);
  return MARK.exec(saved)?.[1] === digest([saved.replace(MARK, "")], 8);
}

const withLineFeeds = (text: string) => text.replaceAll("\r\n", "\n");
