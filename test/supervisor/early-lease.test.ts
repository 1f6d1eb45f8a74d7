import { expect } from "vitest";
import { test } from "../support/fake-launcher.ts";

test("a run claims the child that was prepared for it, and sends it its own limits", async ({ fake }) => {
  await fake.prepare();
  const early = await fake.child();
  fake.settings.maxTurns = 7;
  await fake.start();
  await early.prompted;
  expect([early.isWarm, early.spec.guest.maxTurns]).toEqual([true, 7]);
});

test("an unclaimed child ends when its call is no longer coming", async ({ fake }) => {
  const coming = new AbortController();
  await fake.prepare({}, coming.signal);
  const early = await fake.child();
  coming.abort();
  await early.exited;
  expect(early.sent).toEqual([]);
});

test.for([
  ["the pool", { maxConcurrent: 1 }, { session: "other" }],
  ["a conversation", {}, { session: "s", initialContext: "parent" }],
])("an unclaimed child gives way to a real run in %s", async ([, settings, fields], { fake }) => {
  Object.assign(fake.settings, settings);
  await fake.prepare({ session: "s" });
  const early = await fake.child();
  await fake.start(fields);
  await (await fake.child(1)).prompted;
  expect([early.hasEnded, early.sent]).toEqual([true, []]);
});
