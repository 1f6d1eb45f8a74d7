import { readFileSync } from "node:fs";
import { basename, join } from "node:path";
import { fileURLToPath } from "node:url";
import { getPackageDir } from "@earendil-works/pi-coding-agent";
import type { BootSpec } from "./spec.ts";

const GUEST = fileURLToPath(new URL("../guest/guest.ts", import.meta.url));

/** A child's command line. It has only what Pi needs in order to boot; the guest gets the rest over stdin. */
export function commandLine({ process: spec, guest }: BootSpec): string[] {
  const each = (flag: string, values: (string | undefined)[] = []) =>
    values.flatMap((value) => (value ? [flag, value] : []));
  const when = (flag: string, isOn: boolean | undefined) => (isOn ? [flag] : []);
  const { flags } = spec;
  const [model] = guest.models;
  return [
    ...(spec.command ?? thisPi()),
    ...["--mode", "rpc", "--offline", "--agent-dir", spec.agentDir],
    ...["--provider", model.provider, "--model", model.id, "--thinking", model.thinking],
    ...each("--session", [guest.sessionFile]),
    ...each("--extension", [GUEST, ...spec.extensions]),
    ...when("--no-extensions", !spec.discoverExtensions),
    ...when(spec.approve ? "--approve" : "--no-approve", spec.approve !== undefined),
    ...each("--models", [flags.models?.join(",")]),
    ...each("--exclude-tools", [flags.excludeTools?.join(",")]),
    ...when("--no-mcp", flags.noMcp),
    ...each("--skill", flags.skills),
    ...when("--no-skills", flags.noSkills),
    ...each("--prompt-template", flags.promptTemplates),
    ...when("--no-prompt-templates", flags.noPromptTemplates),
    ...when("--no-context-files", flags.noContextFiles),
    ...each("--system-prompt", [flags.systemPrompt]),
    ...each("--append-system-prompt", flags.appendSystemPrompt),
  ];
}

/** The command that starts this same Pi install. `process.argv` would be the host application under Pi's SDK. */
function thisPi(): string[] {
  if (!/^(node|bun)/i.test(basename(process.execPath))) return [process.execPath];
  const root = getPackageDir();
  return [process.execPath, join(root, JSON.parse(readFileSync(join(root, "package.json"), "utf8")).bin.pi)];
}
