import { describe, expect } from "vitest";
import { call } from "../support/model.ts";
import { test } from "../support/test.ts";

describe("the subagent tool", () => {
  test("runs calls in parallel on real files, and reports them in input order", async ({ box }) => {
    box.write("src/auth.ts", "export const login = 1;\n");
    const second = Promise.withResolvers();
    const slow = box.model.script(call("grep", { pattern: "login" }), async ({ last }) => {
      await second.promise;
      return last;
    });
    const quick = box.model.script(call("find", { pattern: "*.ts" }), ({ last }) => ({
      text: last,
      onSent: second.resolve,
    }));
    const result = await box
      .start()
      .delegate({ agent: "explore", prompt: slow }, { agent: "explore", session: "api", prompt: quick });
    expect(result.text).toBe(
      "2/2 succeeded\n\n[1: explore] completed:\nsrc/auth.ts:1: export const login = 1;\n\n[2: explore session=api] completed:\nsrc/auth.ts",
    );
    expect(result.isError).toBe(false);
  });

  test("fails only the call with an unknown agent, model or cwd", async ({ box }) => {
    const prompt = box.model.script("fine");
    const { text, isError } = await box
      .start()
      .delegate(
        { agent: "explor", prompt },
        { agent: "explore", model: "scripted/smalll", prompt },
        { agent: "explore", model: "scripted/small:hihg", prompt },
        { agent: "explore", cwd: "nowhere", prompt },
        { agent: "Explore", name: "", model: null, cwd: "", session: "", initialContext: "", timeout: null, prompt },
      );
    expect(text).toContain(
      '1/5 succeeded\n\n[1: explor] failed:\nUnknown agent: "explor". Nearest:\n- explore: Finds code',
    );
    expect(text).toContain(
      '[2: explore] failed:\nUnknown model: "scripted/smalll". Nearest with credentials: scripted/small,',
    );
    expect(text).toContain('[3: explore] failed:\nUnknown model: "scripted/small:hihg"');
    expect(text).toContain(`[4: explore] failed:\nThe cwd "${box.cwd}/nowhere" is not a folder.`);
    expect(text).toContain("[5: explore] completed:\nfine");
    expect(isError).toBe(true);
    expect(box.model.requestsFor(prompt)).toHaveLength(1);
  });

  test("refuses a malformed request whole", async ({ box }) => {
    const good = { agent: "explore", prompt: box.model.script("ran") };
    const pi = box.start();
    for (const [calls, cause] of [
      [[good, { ...good, prompt: " " }], 'Call 2: "prompt" is blank'],
      [[good, { ...good, timeout: -1 }], '"timeout" must be whole seconds from 1 to 2147483, not -1'],
      [[{ ...good, inactivityTimeout: 2_147_484 }], '"inactivityTimeout" must be whole seconds'],
      [[{ ...good, session: "x".repeat(121) }], '"session" is over 120 characters'],
      [[{ ...good, session: "a" }, good, { ...good, session: "a", cwd: "." }], "Calls 1 and 3 share a session"],
      [Array(9).fill(good), "calls"],
      [[], "calls"],
    ]) {
      expect(await pi.delegate(...calls)).toMatchObject({ isError: true, text: expect.stringContaining(cause) });
    }
    const unsaved = await box.start(["--no-session"]).delegate(good, { ...good, session: "a" });
    expect(unsaved.text).toContain('"session" needs a saved parent session');
    expect(box.model.requestsFor(good.prompt)).toEqual([]);
  });

  test("passes prompts on verbatim, whatever they start with", async ({ box }) => {
    box.write(`${box.agentDir}/prompts/review.md`, "EXPANDED $@");
    box.write(
      `${box.agentDir}/extensions/command.ts`,
      'export default (pi) => pi.registerCommand("ship", { handler() {} });',
    );
    const prompts = ["/review this\n  now ", "/ship", "@a.txt !ls \u2028 $& é", "\u2063/x"].map((text) =>
      box.model.on(text, "seen"),
    );
    const { text } = await box.start().delegate(...prompts.map((prompt) => ({ agent: "explore", prompt })));
    expect(text).toContain("4/4 succeeded");
    expect(prompts.map((prompt) => box.model.requestsFor(prompt)[0].users)).toEqual(prompts.map((prompt) => [prompt]));
  });

  test("copies the parent's branch without the delegating call, only when asked", async ({ box }) => {
    const pi = box.start();
    await pi.prompt("The password is plum.");
    const [copied, empty] = [box.model.script("a"), box.model.script("b")];
    const { details } = await pi.delegate(
      { agent: "explore", initialContext: "parent", prompt: copied },
      { agent: "explore", prompt: empty },
    );
    const [request] = box.model.requestsFor(copied);
    expect(request.users).toEqual([
      "The password is plum.",
      expect.stringMatching(/^task/),
      expect.stringMatching(/^<role>/),
      copied,
    ]);
    expect(request.results).toEqual([]);
    expect(box.model.requestsFor(empty)[0].users).toEqual([empty]);
    expect(details.runs.map((run) => [run.session.context, run.cost])).toEqual([
      ["parent", 0.01],
      ["empty", 0.01],
    ]);
  });

  test("has plain schemas, and adds at most 3,600 characters to a request", async ({ box }) => {
    box.repository();
    box.write(`${box.agentDir}/agents/tester.md`, "---\ndescription: Runs the tests and explains each failure.\n---\n");
    await box.start().prompt("Hello");
    await box.start(["--no-extensions"]).prompt("Hello");
    const [ours, bare] = box.model.requests.map(({ body }) => JSON.stringify([body.messages, body.tools]));
    expect(box.model.requests[0].tools).toEqual([
      "read",
      "bash",
      "edit",
      "write",
      "subagent",
      "subagent_control",
      "subagent_flow",
    ]);
    expect(ours).not.toMatch(/anyOf|oneOf|"const"|\$ref|subagent-flow/);
    expect(ours.length - bare.length).toBeLessThanOrEqual(3600);
  });
});
