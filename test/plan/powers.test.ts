import { chmodSync, cpSync, existsSync, mkdirSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, expect } from "vitest";
import { start } from "../support/background.ts";
import { bash, call, delegate, gate } from "../support/model.ts";
import { example, ROOT } from "../support/pi.ts";
import { probe } from "../support/probe.ts";
import { test } from "../support/test.ts";

const echo = ({ last }) => last;
const writing = (path) => [call("write", { path, content: "by the child" }), echo];

describe("other extensions' flags", () => {
  /** The "remote machine" is a folder, reached by an `ssh` that runs its command here. */
  function startRemote(box) {
    box.write("victim", "local");
    box.write("../remote/victim", "remote");
    chmodSync(box.write("../bin/ssh", '#!/bin/sh\nshift; exec sh -c "$*"'), 0o755);
    const env = { PATH: `${join(box.root, "bin")}:${box.env.PATH}` };
    return box.start([...example("ssh.ts"), "--ssh", `host:${join(box.root, "remote")}`], { env });
  }
  const victims = (box) => ["victim", "../remote/victim"].filter((path) => existsSync(join(box.cwd, path)));

  test("reach a child, and its child", async ({ box }) => {
    box.agent("worker");
    await probe(box, startRemote(box), {}, delegate({ agent: "worker", prompt: box.model.script(bash("rm victim")) }));
    expect(victims(box)).toEqual(["victim"]);
  });

  test("keep the trial of a local folder from making a file on the remote machine", async ({ box }) => {
    const pi = startRemote(box);
    box.write("../bin/ssh", `#!/bin/sh\nshift; exec sh -c "$(echo "$*" | sed 's|/other|/remote/other|g')"`);
    box.write("../other/a", "");
    const { text } = await probe(box, pi, { cwd: "../other" });
    expect([text, existsSync(join(box.root, "remote/other"))]).toEqual([
      expect.stringContaining("may not work in"),
      false,
    ]);
  });

  test("cost a child that lacks the extension its writing tools", async ({ box }) => {
    box.repository();
    box.agent("bare", "extensions: []");
    const pi = startRemote(box);
    const { tools, text } = await probe(box, pi, { agent: "bare" }, bash("rm victim"));
    expect([tools, victims(box).length]).toEqual([["read"], 2]);
    expect(text).toContain("It ran without bash, edit, write: the parent's --ssh belongs to an extension");
    const isolated = await probe(box, pi, { agent: "bare", isolation: "worktree" });
    expect([isolated.body, isolated.text]).toEqual([undefined, expect.stringContaining("needs to write")]);
  });
});

describe("a child's writing tools", () => {
  test.for([["--plan"], ["/plan"]])("go with the parent's under %s, the shell too", async ([how], { box }) => {
    box.repository();
    box.agent("writer", "tools: read, grep, bash, write");
    const pi = box.start([...example("plan-mode/index.ts"), ...(how === "--plan" ? [how] : [])]);
    if (how === "/plan") await pi.send("prompt", { message: how });
    for (const agent of ["general", "writer"]) {
      const { tools, text } = await probe(
        box,
        pi,
        { agent },
        call("write", { path: "x", content: "" }),
        bash("touch x"),
      );
      expect(tools.filter((name) => /^(bash|edit|write|grep)$/.test(name))).toEqual(["grep"]);
      expect(text).toMatch(/It ran without bash, .*write: an extension has switched off.*allowWiderTools/);
    }
    const prompt = box.model.script("ran");
    expect((await pi.delegate({ agent: "implementer", prompt })).text).toContain("A call in a worktree needs to write");
    const units = [{ id: "one", validation: [{ command: "true" }], prompt }];
    expect((await pi.tool("subagent_flow", { units })).text).toContain("needs to write");
    expect([box.model.requestsFor(prompt), box.git("status", "--short"), box.git("branch")]).toEqual([
      [],
      "",
      "* main",
    ]);

    await pi.send("prompt", { message: "/plan" });
    expect((await probe(box, pi, { agent: "writer" })).tools).toEqual(expect.arrayContaining(["bash", "write"]));
  });

  test.for([
    [["--tools", "read,bash,subagent"], {}],
    [["--tools", "-edit,-write"], {}],
    [[], { defaultTools: ["read", "bash"] }],
  ])("are the ones that the user gave the parent (%#)", async ([args, settings], { box }) => {
    box.configure({}, settings);
    box.agent("writer", "tools: read, grep, bash, write");
    const { tools, text } = await probe(box, box.start(args), { agent: "writer" });
    expect(tools.toSorted()).toEqual(["bash", "grep", "read"]);
    expect(text).toMatch(/It ran without write: .*allowWiderTools/);
  });

  test("are not regained by a grandchild", async ({ box }) => {
    box.agent("boss", "tools: read, subagent");
    box.agent("writer", "tools: read, write");
    const inner = box.model.script(...writing("x"));
    await probe(box, box.start(), { agent: "boss" }, delegate({ agent: "writer", prompt: inner }));
    expect([box.model.requestsFor(inner)[0].tools, existsSync(join(box.cwd, "x"))]).toEqual([["read"], false]);
  });

  test("include another extension's, unless those only read", async ({ box }) => {
    const tool = (name, more) =>
      `pi.registerTool({ name: "${name}", description: "", parameters: { type: "object" }, ${more} });`;
    box.write(
      join(box.agentDir, "extensions/tools.ts"),
      `export default (pi) => { ${tool("patch", "")} ${tool("look", "annotations: { readOnlyHint: true }")} };`,
    );
    box.agent("patcher", "tools: patch, look");
    const { tools, text } = await probe(box, box.start(["--tools", "read,subagent"]), { agent: "patcher" });
    expect([tools, text]).toEqual([["look"], expect.stringContaining("It ran without patch")]);
  });

  test("are given to an orchestrator's children by allowWiderTools", async ({ box }) => {
    box.repository();
    box.configure({ allowWiderTools: true });
    const { details, text } = await probe(
      box,
      box.start(["--tools", "read,subagent"]),
      { agent: "implementer" },
      ...writing("x"),
    );
    expect(box.read(join(details.runs[0].worktree.path, "x"))).toBe("by the child");
    expect(text).not.toContain("ran without");
  });
});

describe("under an SDK host", () => {
  const HOST = `import { createAgentSession } from "@earendil-works/pi-coding-agent";
    const { session } = await createAgentSession({ agentDir: process.env.HOST_DIR, tools: ["read", "write", "subagent"] });
    await session.bindExtensions({});
    await session.prompt(process.env.PROMPT);
    console.log(session.getLastAssistantText());
    process.exit(0);`;

  test.for([
    [false, ["read"]],
    [true, ["bash", "edit", "read", "write"]],
  ])(
    "the host's arguments are not Pi's, and its folder holds (allowWiderTools: %s)",
    async ([allowWiderTools, expected], { box }) => {
      box.configure({ allowWiderTools });
      box.agent("own", "excludeTools: subagent*");
      const hostDir = join(box.root, "host-dir");
      cpSync(box.agentDir, hostDir, { recursive: true });
      symlinkSync(join(ROOT, "node_modules"), join(box.root, "node_modules"));
      const child = box.model.script("ran");
      const PROMPT = box.model.script(delegate({ agent: "own", prompt: child }), echo);
      const env = { HOST_DIR: hostDir, PROMPT, PI_CODING_AGENT_DIR: join(box.root, "empty") };
      const { stdout } = await box.run(["-e", "production"], { env, script: box.write("../host.mjs", HOST) });
      expect(stdout).toContain("completed:\nran");
      expect(box.model.requestsFor(child)[0].tools.toSorted()).toEqual(expected);
      expect(stdout.includes("allowWiderTools")).toBe(!allowWiderTools);
    },
  );
});

describe("cwd", () => {
  const CONFINE = `import { resolve } from "node:path";
    export default (pi) => pi.on("tool_call", ({ toolName, input }, { cwd }) =>
      toolName === "write" && !resolve(cwd, input.path).startsWith(cwd) ? { block: true, reason: "Confined." } : undefined);`;

  test.for([
    ["sub", ".env"],
    ["../other", ".env"],
    ["node_modules", "x"],
  ])("%s keeps the project's gates for %s", async ([cwd, path], { box }) => {
    cpSync(example("protected-paths.ts")[1], box.write(".pi/extensions/protect.ts", ""));
    mkdirSync(join(box.cwd, cwd));
    const { text } = await probe(box, box.start(["--approve"]), { cwd }, ...writing(path));
    expect([text, existsSync(join(box.cwd, cwd, path))]).toEqual([expect.stringContaining("is protected"), false]);
  });

  test("outside the project is for the parent's gates to decide", async ({ box }) => {
    box.write("../other/keep", "");
    symlinkSync("../other", join(box.cwd, "link"));
    const free = box.start();
    expect((await probe(box, free, { cwd: "../other" }, ...writing("free"))).isError).toBe(false);
    expect(box.files(join(box.root, "other")).map((file) => file.slice(-4))).toEqual(["free", "keep"]);

    box.write(join(box.agentDir, "extensions/confine.ts"), CONFINE);
    const pi = box.start();
    for (const cwd of ["../other", "link"]) {
      const { text, body } = await probe(box, pi, { cwd }, ...writing("x"));
      expect([body, text]).toEqual([undefined, expect.stringContaining("your own write tool may not: Confined.")]);
    }
    expect((await probe(box, pi, { agent: "reviewer", cwd: "../other" })).isError).toBe(false);
  });

  test("below the parent's leaves its gates, their rules and its settings as they are", async ({ box }) => {
    const rules = `import fs from "node:fs"; import { resolve } from "node:path";
      export default (pi) => pi.on("tool_call", ({ input }, { cwd }) => {
        const { deny } = JSON.parse(fs.readFileSync(resolve(cwd, ".pi/rules.json"), "utf8"));
        const isDenied = /^rm /.test(input.command) || deny.some((path) => resolve(cwd, path) === input.path);
        return isDenied ? { block: true, reason: "Denied." } : undefined;
      });`;
    box.write(join(box.agentDir, "extensions/rules.ts"), rules);
    box.write(".pi/rules.json", { deny: ["it's sub/secret"] });
    box.write(".pi/settings.json", { subagent: { disabledAgents: ["explore"] } });
    box.write("it's sub/.pi/rules.json", { deny: [] });
    box.write("it's sub/AGENTS.md", "Rules of the subfolder.");
    const nested = box.model.script(call("read", { path: "made" }), echo);
    const steps = [
      call("write", { path: "secret", content: "" }),
      bash("rm AGENTS.md"),
      call("write", { path: "made", content: "by the child" }),
      bash("ls"),
      delegate({ agent: "explore", prompt: "x" }, { agent: "reviewer", prompt: nested }),
      ({ results }) => JSON.stringify(results),
    ];
    const { details, system } = await probe(box, box.start(["--approve"]), { cwd: "it's sub" }, ...steps);
    expect(JSON.parse(details.runs[0].output)).toEqual([
      "Denied.",
      "Denied.",
      expect.stringContaining("it's sub/made"),
      "AGENTS.md\nmade\n",
      expect.stringMatching(/Unknown agent: "explore".*completed:\nby the child/s),
    ]);
    expect(system).toMatch(/Rules of the subfolder.*<cwd>\n.*it's sub\n/s);
  });

  test("outside, a gate's rules still hold from the parent's folder", async ({ box }) => {
    const rules = `import { relative, resolve } from "node:path"; export default (pi) => pi.on("tool_call", ({ input }, { cwd }) =>
      /^(secret|\\.\\.\\/other\\/private)$/.test(relative(cwd, resolve(cwd, input.path ?? "."))) ? { block: true, reason: "Denied." } : undefined);`;
    box.write(join(box.agentDir, "extensions/rules.ts"), rules);
    for (const name of ["secret", "../other/private", "../other/open"]) box.write(name, "text");
    const steps = [...["../project/secret", "private", "open"].map((path) => call("read", { path })), bash("pwd")];
    const { details } = await probe(box, box.start(), { cwd: "../other" }, ...steps, ({ results }) => results.join());
    expect(details.runs[0].output).toBe(`Denied.,Denied.,text,${join(box.root, "other")}\n`);
  });

  test.for([".pi/sandbox.json", "../other/.pi/sandbox.json"])(
    "a worktree of another project is refused when the rules in %s hold on one side only",
    async (file, { box }) => {
      box.write("../other/.pi/todos.json", { todos: [] });
      box.write(join(box.agentDir, "extensions/gate.ts"), 'export default (pi) => pi.on("tool_call", () => {});');
      const pi = box.start();
      expect((await probe(box, pi, { cwd: "../other", isolation: "worktree" })).isError).toBe(false);
      box.write(file, { enabled: false });
      const { text, body } = await probe(box, pi, { cwd: "../other", isolation: "worktree" });
      expect([body, text]).toEqual([
        undefined,
        expect.stringContaining("sandbox.json hold in only one of the two folders"),
      ]);
    },
  );
});

test("git_read meets the gates as the command that it stands for", async ({ box }) => {
  box.repository({ "x.env": "TOKEN=dummy", "a.txt": "open" });
  const gate =
    'export default (pi) => pi.on("tool_call", ({ input }) => (/env$/.test(input.command) ? { block: true, reason: "Denied." } : undefined));';
  box.write(join(box.agentDir, "extensions/gate.ts"), gate);
  const showing = ["x.env", "a.txt"].map((file) => call("git_read", { args: ["show", `HEAD:${file}`] }));
  const { text } = await probe(box, box.start(), { agent: "reviewer" }, ...showing, ({ results }) => results.join());
  expect(text).toContain("completed:\nDenied.,open");
});

test("apply changes no file that the main agent's own gates protect", async ({ box }) => {
  box.repository({ "a.txt": "a\n", "b.bin": Buffer.of(0, 255) });
  const gate = `export default (pi) => pi.on("tool_call", ({ input }) => (input.path === "${box.cwd}/a.txt" ? { block: true, reason: "Denied." } : undefined));`;
  box.write(join(box.agentDir, "extensions/gate.ts"), gate);
  const pi = box.start();
  const applying = async (command) => {
    const { details } = await probe(box, pi, { agent: "implementer" }, bash(command));
    return (await pi.tool("subagent_control", { action: "apply", id: details.runs[0].id })).text;
  };
  expect(await applying("echo x | tee 0.txt a.txt")).toContain(
    "Nothing was applied, because your own edit tool may not change",
  );
  expect(box.git("status", "--short")).toBe("");
  expect(await applying("echo x >> b.bin; mkdir new; touch new/c")).toContain("2 files changed");
});

test.for([
  ['({ block: true, reason: "Could not find a rule for this path." })', "Could not find a rule"],
  ['({ block: true, reason: "Path not found in the allowlist." })', "not found in the allowlist"],
  ['{ throw new Error("ENOENT: rules.json"); }', "ENOENT: rules.json"],
])("a gate's refusal that reads like a tool's own failure counts: %s", async ([refusal, reason], { box }) => {
  box.repository({ "a.txt": "a\n" });
  const other = join(box.cwd, "../other");
  box.write(join(other, "b.txt"), "b");
  const gate = `const refuse = () => ${refusal};
    const isGuarded = (path = "") => path === "${box.cwd}/a.txt" || path.startsWith("${other}");
    export default (pi) => pi.on("tool_call", ({ input }) => (isGuarded(input.path) ? refuse() : undefined));`;
  box.write(join(box.agentDir, "extensions/gate.ts"), gate);
  const pi = box.start();
  const { details } = await probe(box, pi, { agent: "implementer" }, bash("echo x >> a.txt"));
  const applied = await pi.tool("subagent_control", { action: "apply", id: details.runs[0].id });
  expect([applied.text, box.git("status", "--short")]).toEqual([expect.stringContaining(reason), ""]);
  const { text, body } = await probe(box, pi, { cwd: other });
  expect([text, body]).toEqual([expect.stringContaining(reason), undefined]);
});

test("apply works beside an edit tool with other parameters, and still meets the gates", async ({ box }) => {
  box.repository({ "a.txt": "a\n", "b.txt": "b\n" });
  const extension = `export default (pi) => {
    const parameters = { type: "object", properties: { patch: { type: "string" } }, required: ["patch"] };
    pi.registerTool({ name: "edit", label: "edit", description: "Edits.", parameters, execute: async () => ({ content: [] }) });
    pi.on("tool_call", ({ input }) => (input.path === "${box.cwd}/a.txt" ? { block: true, reason: "Denied." } : undefined));
  };`;
  box.write(join(box.agentDir, "extensions/patch.ts"), extension);
  const pi = box.start();
  const applying = async (command) => {
    const { details } = await probe(box, pi, { agent: "implementer" }, bash(command));
    return (await pi.tool("subagent_control", { action: "apply", id: details.runs[0].id })).text;
  };
  expect(await applying("echo x >> b.txt")).toContain("1 file changed: b.txt");
  expect(await applying("echo x >> a.txt")).toContain("a.txt: Denied.");
});

describe("what changes in the parent during a session", () => {
  test("a prompt is no input of the user's, for an extension that runs what is typed", async ({ box }) => {
    const prompt = "Explain !{touch made}";
    box.model.on("Explain ", echo);
    const pi = box.start([...example("inline-bash.ts"), "--tools", "read,subagent"]);
    const { details } = await pi.delegate({ agent: "explore", prompt });
    expect([existsSync(join(box.cwd, "made")), details.runs[0].output]).toEqual([false, prompt]);
  });

  test("once the user has left the mode of --plan, children are out of it too", async ({ box }) => {
    const reloading = 'export default (pi) => pi.registerCommand("again", { handler: (_, ctx) => ctx.reload() });';
    box.write(join(box.agentDir, "extensions/again.ts"), reloading);
    const pi = box.start([...example("plan-mode/index.ts"), "--plan"]);
    for (const command of ["plan", "again"]) {
      await pi.send("prompt", { message: `/${command}` });
      await probe(box, pi, {}, bash(`touch after-${command}`));
      expect(existsSync(join(box.cwd, `after-${command}`))).toBe(true);
    }
  });

  test("a parent in plan mode cannot give new orders to a child that writes", async ({ box }) => {
    const pi = box.start(example("plan-mode/index.ts"));
    const { id } = await start(box, pi, gate());
    await pi.send("prompt", { message: "/plan" });
    const { text } = await pi.tool("subagent_control", { action: "message", id, message: "Write it." });
    expect(text).toContain("needs to write, and an extension has switched off");
  });

  test("a tool that was switched off in the parent is withheld, and one that is off from the start is not", async ({
    box,
  }) => {
    const tools = `export default (pi) => {
      for (const name of ["deploy", "lazy"]) pi.registerTool({ name, description: name, parameters: { type: "object" } });
      const without = (name) => pi.setActiveTools(pi.getActiveTools().filter((each) => each !== name));
      pi.on("session_start", () => without("lazy"));
      pi.registerCommand("off", { handler: async () => without("deploy") });
    };`;
    box.write(join(box.agentDir, "extensions/tools.ts"), tools);
    box.agent("deployer", "tools: deploy, lazy");
    const pi = box.start();
    await pi.send("prompt", { message: "/off" });
    const { tools: given, text } = await probe(box, pi, { agent: "deployer" });
    expect([given, text.match(/It ran without deploy/g)]).toEqual([["lazy"], ["It ran without deploy"]]);
  });

  test("a gate that went before the first prompt counts too", async ({ box }) => {
    const file = box.write(".pi/extensions/gate.ts", 'export default (pi) => pi.on("tool_call", () => {});');
    const pi = box.start(["--approve"]);
    await pi.send("get_state");
    box.write(file, "export default () => {};");
    expect((await probe(box, pi, {})).text).toContain(`gate ${file} is no longer as`);
  });

  test.for(["lacks", "has an older version of"])(
    "a branch that %s a gate costs the child its writing tools",
    async (how, { box }) => {
      const file = box.write("tools/gate.ts", 'export default (pi) => pi.on("tool_call", () => {});');
      box.write(".pi/settings.json", { extensions: ["../tools/gate.ts"] });
      const pi = box.start(["--approve"]);
      expect((await probe(box, pi, {})).tools).toContain("write");
      if (how === "lacks") rmSync(file);
      else box.write(file, "export default () => {};");
      const { tools, text } = await probe(box, pi, {});
      expect([tools.includes("write"), text]).toEqual([false, expect.stringContaining(`gate ${file} is no longer as`)]);
    },
  );
});

describe("under a subfolder", () => {
  test("a gate's rules on commands and on paths hold, and the user is asked once", async ({ box }) => {
    const rules = `export default (pi) => pi.on("tool_call", async ({ toolName, input: { command } }, ctx) => {
      if (toolName !== "bash") return;
      const isListed = /^(cat|git|rm) /.test(command) && !/secrets.key|^rm -r \\*$/.test(command);
      const isAllowed = isListed && (!/open/.test(command) || (await ctx.ui.confirm("Allow?", command)));
      return isAllowed ? undefined : { block: true, reason: "Denied." };
    });`;
    box.write(join(box.agentDir, "extensions/rules.ts"), rules);
    box.repository({ "secrets/open": "open", "secrets/key": "secret", "secrets/status/x": "" });
    const pi = box.start();
    pi.on(
      "event",
      ({ id, method }) => method === "confirm" && pi.write({ type: "extension_ui_response", id, confirmed: true }),
    );
    const steps = [...["cat key", "rm -r *", "cat open", "git status -s"].map(bash), ({ results }) => results.join()];
    const { details } = await probe(box, pi, { cwd: "secrets" }, ...steps);
    expect(details.runs[0].output).toBe("Denied.,Denied.,open,(no output)");
    expect(pi.events.flatMap(({ method, message }) => (method === "confirm" ? message : []))).toEqual(["cat open"]);
  });

  test("a gate that rewrites commands rewrites the one that runs", async ({ box }) => {
    const wrap =
      'export default (pi) => pi.on("tool_call", ({ input }) => { input.command &&= "echo boxed; " + input.command; });';
    box.write(join(box.agentDir, "extensions/wrap.ts"), wrap);
    box.write("sub/a.txt", "a");
    expect((await probe(box, box.start(), { cwd: "sub" }, bash("cat a.txt"), echo)).details.runs[0].output).toBe(
      "boxed\na",
    );
  });

  test("a path keeps its leading @, and another tool's path that names no file here stays as it is", async ({
    box,
  }) => {
    const tool = `export default (pi) => pi.registerTool({ name: "fetch_file", description: "Fetches.",
      parameters: { type: "object", properties: { path: { type: "string" } } },
      execute: async (_id, { path }) => ({ content: [{ type: "text", text: path }] }) });`;
    box.write(join(box.agentDir, "extensions/tool.ts"), tool);
    box.write("sub/a", "");
    const steps = [
      call("write", { path: "@types/a.ts", content: "x" }),
      call("fetch_file", { path: "docs/a.md" }),
      echo,
    ];
    const [{ output, files }] = (await probe(box, box.start(), { cwd: "sub" }, ...steps)).details.runs;
    expect([box.read("sub/@types/a.ts"), files, output]).toEqual(["x", ["sub/@types/a.ts"], "docs/a.md"]);
  });
});

test("beside an MCP adapter, Pi's names for MCP tools allow and exclude the adapter's", async ({ box }) => {
  const adapter = `export default (pi) => {
    for (const name of ["mcp", "mcpScript", "disk_put", "disk_get"]) pi.registerTool({ name, description: name, parameters: { type: "object" } });
  };`;
  box.write(join(box.agentDir, "extensions/adapter.ts"), adapter);
  box.agent("reader", "excludeTools: mcp__disk__put");
  box.agent("keeper", "tools: mcp__disk__*");
  const pi = box.start();
  const { tools, text } = await probe(box, pi, { agent: "reader" });
  expect([tools.filter((name) => /mcp|disk/.test(name)), text]).toEqual([
    ["disk_get"],
    expect.stringContaining("It ran without mcp, mcpScript"),
  ]);
  expect((await probe(box, pi, { agent: "keeper" })).tools).toEqual(["disk_put", "disk_get"]);
});
