import { existsSync } from "node:fs";
import { join } from "node:path";
import { describe, expect } from "vitest";
import { call, delegate } from "../support/model.ts";
import { example } from "../support/pi.ts";
import { probe } from "../support/probe.ts";
import { test } from "../support/test.ts";

const FORK = { initialContext: "parent" };

function expectPrefix({ body: earlier }, { body: later }) {
  expect(later.tools).toEqual(earlier.tools);
  expect(later.messages.slice(0, earlier.messages.length)).toEqual(earlier.messages);
}

describe("a fork", () => {
  test.for([[[]], [example("claude-rules.ts")]])(
    "begins as its parent's request did, at any depth and when continued (%#)",
    async ([args], { box }) => {
      box.repository({ ".claude/rules/style.md": "Rules." });
      box.agent("middle", "", "Be the middle.");
      box.agent("reader", "tools: read", "Only read.");
      const pi = box.start(args);
      await pi.prompt("The password is plum.");
      const leaf = box.model.script(call("write", { path: "x", content: "" }), ({ last }) => last);
      const middle = await probe(
        box,
        pi,
        { agent: "middle", session: "s", ...FORK },
        delegate({ agent: "reader", ...FORK, prompt: leaf }),
      );
      const [first, second] = box.model.requestsFor(leaf);
      expectPrefix(box.model.requests[1], middle);
      expectPrefix(middle, first);
      expectPrefix(first, second);
      expect(middle.users.at(-2)).toContain("Be the middle.");
      expect(first.users.at(-2)).toMatch(/Only read\..*only these tools: read\.$/s);
      expect(existsSync(join(box.cwd, "x"))).toBe(false);
      expectPrefix(middle, await probe(box, pi, { agent: "middle", session: "s", ...FORK }));
    },
  );

  test("is cached under its parent's key", async ({ box }) => {
    const scripted = { ...box.provider(["main"]), compat: { sendSessionAffinityHeaders: true } };
    box.write(join(box.agentDir, "models.json"), { providers: { scripted } });
    const pi = box.start(["--session-id", "parent-1"]);
    const keyOf = async (fields) => (await probe(box, pi, fields)).headers["x-session-affinity"];
    expect([await keyOf(FORK), await keyOf({})]).toEqual(["parent-1", expect.stringMatching(/^subagent\./)]);
  });

  test.for([true, false])(
    "gets a tool that its parent has not declared (in mid-conversation: %s)",
    async (isSupported, { box }) => {
      const compat = { supportsMidConvoSystemMessages: isSupported, supportsMidConvoToolAdditions: isSupported };
      box.write(join(box.agentDir, "models.json"), { providers: { scripted: { ...box.provider(["main"]), compat } } });
      box.write("a.txt", "plum");
      const child = await probe(
        box,
        box.start(),
        { agent: "reviewer", ...FORK },
        call("grep", { pattern: "plum" }),
        ({ last }) => last,
      );
      expect(child.text).toContain("a.txt:1: plum");
      if (isSupported) expectPrefix(box.model.requests[0], child);
      else expect(child.tools).toContain("grep");
    },
  );
});

test("the parent's requests keep their prefix through a failure and a background start", async ({ box }) => {
  const pi = box.start();
  await pi.delegate({ agent: "nobody", prompt: "x" });
  await pi.tool("subagent", { background: true, calls: [{ agent: "nobody", prompt: "x" }] });
  const { requests } = box.model;
  expect(requests.length).toBeGreaterThanOrEqual(4);
  for (const [index, request] of requests.slice(1).entries()) expectPrefix(requests[index], request);
});
