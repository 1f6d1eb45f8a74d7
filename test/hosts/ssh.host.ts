import { execFileSync } from "node:child_process";
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { describe, expect } from "vitest";
import { bash, delegate } from "../support/model.ts";
import { test } from "../support/test.ts";
import {
  alias,
  ENDS,
  expectEnded,
  expectFlow,
  expectLoginStored,
  freePort,
  install,
  installPi,
  recipe,
  serve,
} from "./checks.ts";
import { lacks, PROGRAMS } from "./programs.ts";

/** Starts an sshd on loopback that `ssh buildhost` reaches, and a Pi whose children run there. */
async function start(context, args) {
  const { box } = context;
  const file = (name) => join(box.root, name);
  for (const key of ["host", "user"]) execFileSync("ssh-keygen", ["-q", "-t", "ed25519", "-N", "", "-f", file(key)]);
  const port = await freePort();
  const client = `HostName 127.0.0.1
    Port ${port}
    IdentityFile "${file("user")}"
    UserKnownHostsFile "${file("known")}"`;
  box.write(file("known"), `[127.0.0.1]:${port} ${box.read(file("host.pub"))}`);
  const ssh = execFileSync("sh", ["-c", "command -v ssh"], { encoding: "utf8" }).trim();
  install(box, "ssh", alias(ssh, "-F", box.write(file("ssh_config"), client)));
  installPi(box);
  const remote = ["PATH", "HOME", "TMPDIR", "SANDBOX"].map((name) => `"${name}=${box.env[name]}"`);
  const server = `ListenAddress 127.0.0.1:${port}
    HostKey "${file("host")}"
    AuthorizedKeysFile "${file("user.pub")}"
    AuthenticationMethods publickey
    PidFile none
    StrictModes no
    SetEnv ${remote.join(" ")}`;
  // An sshd that runs as root needs this folder, which its service would have made.
  if (process.getuid() === 0) mkdirSync("/run/sshd", { recursive: true });
  await serve(context, [PROGRAMS.sshd.path, "-De", "-f", box.write(file("sshd_config"), server)], /Server listening/);
  box.configure({ command: recipe("ssh") });
  return box.start(args);
}

describe.skipIf(lacks("sshd"))("ssh", () => {
  test("runs a flow", async ({ box, onTestFinished }) => {
    box.repository();
    const pi = await start({ box, onTestFinished });
    expect(await expectFlow(box, pi, "echo $SSH_CLIENT | cut -d' ' -f1")).toEqual(["127.0.0.1", "127.0.0.1"]);
  });

  test("keeps the guards, the folder and the user's text", async ({ box, onTestFinished }) => {
    const text = `it's "$(touch made)"\n* \\ é`;
    const pi = await start({ box, onTestFinished }, ["--subagent-max-depth", "2", "--append-system-prompt", text]);
    box.agent("outer");
    const inner = box.model.script(bash("pwd"), ({ tools, last }) => `${last} ${tools.includes("subagent")}`);
    const calls = ["outer", "general"].map((agent) => delegate({ agent, prompt: inner }));
    const prompt = box.model.script(...calls, ({ results }) => results.join("\n"));
    const result = await pi.delegate({ agent: "outer", prompt });
    expect(result.text).toContain('"outer" is already on the delegation stack');
    expect(result.text).toContain(`completed:\n${box.cwd}\n false`);
    expect(box.model.requestsFor(inner)[0].system).toContain(text);
  });

  test("stores a login that a child was renewing when its parent died", ({ box, onTestFinished }) =>
    expectLoginStored(box, () => start({ box, onTestFinished })));

  test.for(ENDS)("is ended by %s", async (end, { box, onTestFinished }) =>
    expectEnded(box, await start({ box, onTestFinished }), end),
  );
});
