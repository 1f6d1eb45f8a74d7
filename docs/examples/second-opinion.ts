// A Pi extension built on the library. `/second-opinion <question>` asks two agents and shows both answers.
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { connect } from "pi-subagent";

export default function (pi: ExtensionAPI) {
  pi.registerCommand("second-opinion", {
    description: "Ask two agents the same question",
    handler: async (prompt, ctx) => {
      const subagents = await connect(pi, ctx);
      const runs = await Promise.all(["explore", "reviewer"].map((agent) => subagents.start({ agent, prompt })));
      const results = await Promise.all(runs.map((run) => run.done));
      const content = results.map(({ agent, output, cause }) => `${agent}: ${cause ?? output}`).join("\n\n");
      pi.sendMessage({ customType: "second-opinion", content, display: true });
    },
  });
}
