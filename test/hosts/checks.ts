// What the host checks have in common.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { chmodSync, readFileSync } from "node:fs";
import { createServer } from "node:net";
import { delimiter, join } from "node:path";
import { expect } from "vitest";
import { shellWord } from "../../src/shell.ts";
import { slowLogin } from "../support/login.ts";
import { bash } from "../support/model.ts";
import { PI, ROOT } from "../support/pi.ts";
import { until } from "../support/sandbox.ts";

/** The code block in `language` under a heading of the page of recipes. */
export function recipe(heading, language = "json") {
  const section = readFileSync(join(ROOT, "docs/elsewhere.md"), "utf8").split(`\n## ${heading}\n`)[1];
  const text = section.split(`\`\`\`${language}\n`)[1].split("```")[0];
  return language === "json" ? JSON.parse(text) : text;
}

/** Puts a script on the sandbox's PATH. */
export function install(box, name, script) {
  const folder = join(box.root, "bin");
  chmodSync(box.write(join(folder, name), script), 0o755);
  box.env.PATH = [folder, box.env.PATH].join(delimiter);
}

export const alias = (...words) => `#!/bin/sh\nexec ${words.map(shellWord).join(" ")} "$@"\n`;

export const installPi = (box) => install(box, "pi", alias(process.execPath, PI));

/** Runs a flow of two units and a review, and returns what `probe` printed in each unit's child. */
export async function expectFlow(box, pi, probe = "true") {
  const units = ["one", "two"].map((id) => ({
    id,
    prompt: box.model.script(bash(`(${probe}) > ${id}; git add -A && git commit -qm ${id}`), ({ last }) => last),
    validation: [{ command: "test", args: ["-f", id] }],
    review: id === "two" ? box.model.script("PASS") : undefined,
  }));
  expect((await pi.tool("subagent_flow", { units })).text).toMatch(/^2\/2 merged/);
  expect(box.git("log", "--format=%s")).toBe("two\none\nStart");
  return units.map(({ id }) => box.read(id).trim());
}

export const sleeping = (box) => box.processes().filter(({ command }) => command.startsWith("sleep 600"));

export const ENDS = ["a stop", "the parent's death"];

/** Ends a run in the middle of a command, and waits until no process of it is left. */
export async function expectEnded(box, pi, end) {
  pi.delegate({ agent: "general", prompt: box.model.script(bash("timeout 900 sleep 600; echo")) }).catch(() => {});
  await until(() => sleeping(box).length === 1, 120);
  if (end === "a stop") await pi.send("abort");
  else if (end === "the parent's death") pi.process.kill("SIGKILL");
  else process.kill(sleeping(box).map(({ ppid }) => ancestor(box, ppid, 2))[0], "SIGKILL");
  await until(() => box.processes().length === 0);
}

/** Kills the parent while its child renews a login, and waits until the new token is stored. */
export async function expectLoginStored(box, start) {
  const login = slowLogin(box);
  const pi = await start();
  pi.delegate(login.call).catch(() => {});
  await login.begun();
  pi.process.kill("SIGKILL");
  await login.finishLate();
  await until(() => login.token() === "new");
}

function ancestor(box, pid, steps) {
  return steps === 0 ? pid : ancestor(box, box.processes().find((each) => each.pid === pid).ppid, steps - 1);
}

export async function freePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return port;
}

/** Starts a server that ends with the test, and resolves once it has printed `ready`. */
export async function serve({ onTestFinished }, [program, ...args], ready, env = {}) {
  const server = spawn(program, args, { env: { ...process.env, ...env } });
  const exited = once(server, "exit");
  onTestFinished(() => server.kill() && exited);
  let output = "";
  for (const stream of [server.stdout, server.stderr])
    stream.on("data", (text) => {
      output += text;
    });
  await until(() => ready.test(output) || server.exitCode !== null);
  expect(output).toMatch(ready);
}
