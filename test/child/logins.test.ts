import { existsSync } from "node:fs";
import { describe, expect } from "vitest";
import { slowLogin } from "../support/login.ts";
import { delegate } from "../support/model.ts";
import { until } from "../support/sandbox.ts";
import { test } from "../support/test.ts";

describe("a login that a child is renewing is stored", () => {
  async function expectStored(box, login) {
    await login.finishLate();
    await until(() => box.children().length === 0);
    expect([login.token(), existsSync(login.lock)]).toEqual(["new", false]);
  }

  test.for(["child", "grandchild"])("when a %s is stopped, and the result does not wait", async (who, { box }) => {
    const login = slowLogin(box);
    box.agent("outer");
    const pi = box.start();
    const pending = pi.delegate(
      who === "child" ? login.call : { agent: "outer", prompt: box.model.script(delegate(login.call)) },
    );
    await login.begun();
    await pi.send("abort");
    expect([(await pending).details.runs[0].outcome, login.token()]).toEqual(["stopped", "old"]);
    await expectStored(box, login);
  });

  test("when the parent is killed", async ({ box }) => {
    const login = slowLogin(box);
    const pi = box.start();
    pi.delegate(login.call).catch(() => {});
    await login.begun();
    pi.process.kill("SIGKILL");
    await expectStored(box, login);
    await until(() => box.processes().length === 0);
  });
});
