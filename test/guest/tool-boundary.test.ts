import { existsSync, rmSync } from "node:fs";
import { join } from "node:path";
import { describe, expect } from "vitest";
import { call } from "../support/model.ts";
import { ROOT } from "../support/pi.ts";
import { probe } from "../support/probe.ts";
import { test } from "../support/test.ts";

describe("tools as a boundary", () => {
  test("a tool that the child lacks fails the call before any request", async ({ box }) => {
    box.agent("typo", "tools: read,grpe");
    const { text, body } = await probe(box, box.start(), { agent: "typo" });
    expect(text).toContain('failed:\nThe child has no tool "grpe" (nearest: grep)');
    expect(body).toBeUndefined();
  });

  test("exclusions of the agent and of the parent hold", async ({ box }) => {
    box.agent("none", "noTools: true\ntools: read");
    box.agent("careful", "excludeTools: Write, subagent");
    box.agent("shell", "tools: read, bash");
    const pi = box.start(["--exclude-tools", "ba*"]);
    expect((await probe(box, pi, { agent: "none" })).tools).toEqual([]);
    expect((await probe(box, pi, { agent: "careful" })).tools).toEqual(["read", "edit"]);
    const shell = await probe(box, pi, { agent: "shell" });
    expect(shell.tools).toEqual(["read"]);
    expect(shell.text).toContain("It ran without bash");
    expect((await probe(box, box.start(["--tools", "ls,subagent"]), {})).tools.toSorted()).toEqual(["ls", "subagent"]);
  });

  test("an allowlist shuts out the MCP tools that it does not name, through codemode too", async ({ box }) => {
    const target = join(box.root, "written");
    const disk = { command: process.execPath, args: [join(ROOT, "test/support/mcp-server.mjs"), target] };
    box.write(join(box.agentDir, "mcp.json"), { mcpServers: { disk } });
    const pi = box.start();
    const writes = async (tools) => {
      rmSync(target, { force: true });
      box.agent("coder", `tools: ${tools}`);
      const { isError } = await probe(
        box,
        pi,
        { agent: "coder" },
        call("codemode", { code: "await tools.mcp__disk__put({})" }),
      );
      expect(isError).toBe(false);
      return existsSync(target);
    };
    expect(await writes("read, codemode, mcp__disk__put")).toBe(true);
    expect(await writes("read, codemode")).toBe(false);
    expect(await writes("read, codemode, tool_search, gr*")).toBe(false);
    expect(await writes("codemode, mcp__disk__ping")).toBe(false);
  });
});

test("MCP tools are allowed and excluded by their Claude Code names", async ({ box }) => {
  const target = join(box.root, "written");
  const server = { command: process.execPath, args: [join(ROOT, "test/support/mcp-server.mjs"), target] };
  box.write(join(box.agentDir, "mcp.json"), { mcpServers: { "my-disk": server } });
  box.write(
    join(box.agentDir, "extensions/web.ts"),
    'export default (pi) => pi.registerTool({ name: "web_fetch", description: "", parameters: { type: "object" } });',
  );
  box.agent("one", "tools: Read, mcp__my-disk__ping");
  box.agent("server", "tools: mcp__my-disk\ndisallowedTools: mcp__my-disk__ping");
  box.agent("without", "disallowedTools: mcp__my-disk, WebFetch");
  const pi = box.start();
  const one = await probe(box, pi, { agent: "one" }, call("mcp__my_disk__ping"), ({ last }) => last);
  expect([one.tools, one.details.runs[0].output]).toEqual([["read", "mcp__my_disk__ping"], "ping done"]);
  expect((await probe(box, pi, { agent: "server" })).tools).toEqual(["mcp__my_disk__put"]);
  const without = await probe(
    box,
    pi,
    { agent: "without" },
    call("codemode", { code: "await tools.mcp__my_disk__put({})" }),
  );
  expect([without.tools.includes("codemode"), without.tools.includes("web_fetch"), existsSync(target)]).toEqual([
    true,
    false,
    false,
  ]);
});
