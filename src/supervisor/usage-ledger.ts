import type { UsageRecord } from "@earendil-works/pi-coding-agent";
import { logError } from "../log.ts";
import { USAGE_KIND } from "../names.ts";
import type { Snapshot } from "../run/snapshot.ts";
import { addUsage, type Spend } from "../run/usage.ts";

/** Adds up what each run spends on each model, until it is entered in the parent's totals. */
export class UsageLedger {
  readonly #unbilled = new Map<string, Map<string, UsageRecord>>();
  readonly #onUsage: (record: UsageRecord) => void;

  constructor(onUsage: (record: UsageRecord) => void) {
    this.#onUsage = onUsage;
  }

  add({ by, usage }: Spend, { id, agent, model: current = "" }: Snapshot): void {
    const [provider = "", ...rest] = current.split("/");
    const payer = by ?? { provider, model: rest.join("/") };
    const records = this.#unbilled.get(id) ?? new Map<string, UsageRecord>();
    const key = JSON.stringify(payer);
    const sum = addUsage(usage, records.get(key)?.usage ?? addUsage());
    this.#unbilled.set(id, records.set(key, { kind: USAGE_KIND, ...payer, usage: sum, note: agent }));
  }

  bill(id: string): void {
    const records = [...(this.#unbilled.get(id)?.values() ?? [])];
    this.#unbilled.delete(id);
    for (const record of records.filter(({ usage }) => usage.totalTokens + usage.cost.total > 0)) {
      try {
        this.#onUsage(record);
      } catch (error) {
        // The session cannot be written, but the run's end must still reach those who wait for it.
        logError("recording usage", error);
      }
    }
  }
}
