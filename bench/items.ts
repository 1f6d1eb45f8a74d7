// A fan-out of 200 items, against 200 bare Pis that each start and send one request.
import { readFileSync } from "node:fs";
import { delegate } from "../test/support/model.ts";
import { until } from "../test/support/sandbox.ts";
import { benchBox, processorSeconds, residentSize, table, times } from "./measure.ts";

const COUNT = 200;
const POOL = 16;

export async function items() {
  const box = await benchBox();
  try {
    box.model.on("Audit ", ({ last }) => `Done: ${last}`);
    const names = Array.from({ length: COUNT }, (_, n) => `file-${n}`);
    const pi = box.start();
    await pi.delegate({ agent: "worker", prompt: "Audit nothing" });
    await until(() => box.processes().length === 0);

    const bareBox = await benchBox({ pi: { packages: [] } });
    const bareBefore = processorSeconds(process.pid).children;
    const queue = [...names];
    const lane = async () => {
      while (queue.length > 0) {
        const [bare, name] = [bareBox.start(), queue.pop()];
        await bare.prompt(`Audit ${name}`);
        await bare.quit();
      }
    };
    await Promise.all(Array.from({ length: POOL }, lane));
    const bare = processorSeconds(process.pid).children - bareBefore;
    await bareBox.close();

    const total = () => Object.values(processorSeconds(pi.process.pid)).reduce((sum, each) => sum + each);
    const [before, sizeBefore] = [total(), residentSize(pi.process.pid)];
    const [{ text }] = await pi.prompt(
      box.model.script(delegate({ agent: "worker", items: names, prompt: "Audit {item}" })),
    );
    if (String(text.match(/(?<=Done: Audit ).*/g)) !== String(names)) throw new Error("Not every item reported.");
    await until(() => box.processes().length === 0);
    const ours = total() - before;
    const peak = Number(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${pi.process.pid}/status`, "utf8"))[1]) / 1024;
    table(`${COUNT} items through a pool of ${POOL}`, [
      ["", "Measured"],
      ["Processor time, parent and children", `${ours.toFixed(0)} s (${times(ours, bare)} that of ${COUNT} bare Pis)`],
      ["The parent's growth, at its peak", `${(peak - sizeBefore).toFixed(0)} MB`],
    ]);
  } finally {
    await box.close();
  }
}
