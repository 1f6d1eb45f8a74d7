import { existsSync, readFileSync } from "node:fs";
import { basename, join } from "node:path";
import { fileURLToPath } from "node:url";
import { getPackageDir } from "@earendil-works/pi-coding-agent";
import { isPiCommand } from "../host.ts";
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

/** The command that starts this same Pi. An application that embeds Pi and is not run by Node needs one on the PATH. */
function thisPi(): string[] {
  const { execPath, argv } = process;
  const isCompiled = /\$bunfs|~BUN/.test(argv[1] ?? "");
  if (isCompiled) return isPiCommand() || /^pi(\.exe)?$/.test(basename(execPath)) ? [execPath] : ["pi"];
  const runsScripts = isPiCommand() || /^(node|nodejs|bun)[-\d.]*(\.exe)?$/i.test(basename(execPath));
  const manifest = join(getPackageDir(), "package.json");
  const script = runsScripts && existsSync(manifest) && JSON.parse(readFileSync(manifest, "utf8")).bin?.pi;
  return script ? [execPath, ...nodeFlags(), join(getPackageDir(), script)] : ["pi"];
}

/**
 * A child mostly waits for its model, so a small young generation and late optimising save about a tenth of its memory
 * and of its start's processor time. Node dies on a flag that its V8 does not know.
 */
function nodeFlags(): string[] {
  const { v8, bun, electron } = process.versions;
  if (bun || electron || !/^1[234]\./.test(v8)) return [];
  return [
    "--max-semi-space-size=2",
    "--expose-gc",
    "--invocation-count-for-maglev=20000",
    "--invocation-count-for-turbofan=100000",
  ];
}
