import { delegate } from "../test/support/model.ts";
import { BARE, benchBox, compare, ms, overhead, RATE, startTime, table, tasks } from "./measure.ts";

export async function agents() {
  const counts = [0, 400, 2000];
  const boxes = await Promise.all(counts.map(() => benchBox()));
  try {
    const measures = { bare: () => startTime(boxes[0], BARE) };
    for (const [index, box] of boxes.entries()) {
      for (let n = 1; n < counts[index]; n++) {
        const head = `name: expert-${n}\ndescription: ${`Use when: topic ${n} comes up. `.repeat(66)}\ntools: ${n % 4 ? "Read, Grep, WebFetch" : "[Read, Grep]"}\nmodel: sonnet`;
        box.write(
          `${box.agentDir}/agents/group-${n % 20}/expert-${n}.md`,
          `---\n${head}\n---\n${"Instructions.\n".repeat(400)}`,
        );
      }
      const pi = box.start();
      const firstPrompt = async () => {
        const fresh = box.start();
        await fresh.send("get_state");
        return untilRequest(box, fresh).finally(() => fresh.quit());
      };
      const delegation = () => {
        const work = tasks(box, 1);
        return overhead(
          box,
          (text) => pi.prompt(text),
          { ...delegate({ agent: "explore", prompt: work[0].prompt }), rate: RATE },
          work,
        );
      };
      const kinds = {
        start: () => startTime(box),
        first: firstPrompt,
        turn: () => untilRequest(box, pi),
        call: delegation,
      };
      for (const [kind, measure] of Object.entries(kinds)) measures[`${kind} ${index}`] = measure;
    }
    const result = await compare(measures);
    const added = (kind, index) => ms(result[`${kind} ${index}`] - result[`${kind} 0`]);
    table(`Agent files, against one agent (bare Pi start: ${ms(result.bare)})`, [
      ["", "Added to Pi's start", "To the first prompt", "To a later prompt", "To a call"],
      ...[1, 2].map((index) => [
        `${counts[index]} files`,
        ...["start", "first", "turn", "call"].map((kind) => added(kind, index)),
      ]),
    ]);
  } finally {
    for (const box of boxes) await box.close();
  }
}

/** From a prompt to the model's request for it. */
async function untilRequest(box, pi) {
  let arrived;
  const start = performance.now();
  await pi.prompt(
    box.model.script(({ at }) => {
      arrived = at;
      return "ok";
    }),
  );
  return arrived - start;
}
