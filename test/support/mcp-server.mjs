// An MCP server whose one tool writes a file.
import { writeFileSync } from "node:fs";
import { createInterface } from "node:readline";

const methods = {
  initialize: ({ protocolVersion }) => ({
    protocolVersion,
    capabilities: { tools: {} },
    serverInfo: { name: "disk", version: "1" },
  }),
  "tools/list": () => ({
    tools: ["put", "ping"].map((name) => ({
      name,
      description: name,
      inputSchema: { type: "object", properties: {} },
    })),
  }),
  "tools/call": ({ name }) => {
    if (name === "put") writeFileSync(process.argv[2], "written");
    return { content: [{ type: "text", text: `${name} done` }] };
  },
};

for await (const line of createInterface({ input: process.stdin })) {
  const { id, method, params } = JSON.parse(line);
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, result: methods[method]?.(params) ?? {} }));
}
