import { basename, join } from "node:path";
import { fileURLToPath } from "node:url";
import { getPackageDir } from "@earendil-works/pi-coding-agent";
import { textOf } from "../files.ts";
import { isPiCommand } from "../host.ts";
import { present } from "../text.ts";
import { type BootSpec, INHERITED_FLAGS } from "./spec.ts";

const GUEST = fileURLToPath(new URL("../guest/guest.ts", import.meta.url));

/** A child's command line. It has only what Pi needs in order to boot; the guest gets the rest over stdin. */
export function commandLine({ process: spec, guest }: BootSpec): string[] {
  const [model] = guest.models;
  const { models, excludeTools } = spec.flags;
  // Pi takes these two as one list with commas, and any other list as a repeated flag.
  const flags: Record<string, FlagValue> = {
    ...spec.flags,
    models: models?.join(),
    excludeTools: excludeTools?.join(),
  };
  return [
    ...(spec.command ?? thisPi()),
    ...["--mode", "rpc", "--offline", "--agent-dir", spec.agentDir],
    ...["--provider", model.provider, "--model", model.id, "--thinking", model.thinking],
    ...option("--session", guest.sessionFile),
    ...option("--extension", [GUEST, ...spec.extensions]),
    ...option("--no-extensions", !spec.discoverExtensions),
    ...option(spec.approve ? "--approve" : "--no-approve", spec.approve !== undefined),
    ...Object.entries(INHERITED_FLAGS).flatMap(([key, flag]) => option(flag, flags[key])),
  ];
}

type FlagValue = string | string[] | boolean | undefined;

function option(flag: string, value: FlagValue): string[] {
  return value === true ? [flag] : present([value].flat()).flatMap((each) => [flag, each]);
}

/** The command that starts this same Pi. An application that embeds Pi and is not run by Node needs one on the PATH. */
function thisPi(): string[] {
  const { execPath, argv } = process;
  const isCompiled = /\$bunfs|~BUN/.test(argv[1] ?? "");
  if (isCompiled) return isPiCommand() || /^pi(\.exe)?$/.test(basename(execPath)) ? [execPath] : ["pi"];
  const runsScripts = isPiCommand() || /^(node|nodejs|bun)[-\d.]*(\.exe)?$/i.test(basename(execPath));
  const script = runsScripts && JSON.parse(textOf(join(getPackageDir(), "package.json")) || "{}").bin?.pi;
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
