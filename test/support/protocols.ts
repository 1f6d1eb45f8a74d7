// The OpenAI Responses and Anthropic protocols, as far as the scripted model needs them. It speaks OpenAI chat itself.

/** Each protocol gives a request's messages in the chat protocol's roles, and the events of a whole reply. */
export const PROTOCOLS = {
  responses: {
    messages: ({ input }) =>
      input.flatMap((item, index) => {
        if (item.type === "function_call_output") return { role: "tool", content: item.output };
        if (item.type !== "function_call") return item;
        const before = input[index - 1];
        return before.type === "function_call" || before.role === "assistant" ? [] : { role: "assistant", content: "" };
      }),
    events(text, calls) {
      const content = [{ type: "output_text", text }];
      const items = [
        ...(text ? [{ type: "message", id: `msg_${crypto.randomUUID()}`, role: "assistant", content }] : []),
        ...calls.map(({ id, name, args }) => ({
          type: "function_call",
          id: `fc_${id}`,
          call_id: id,
          name,
          arguments: JSON.stringify(args),
        })),
      ];
      const usage = { input_tokens: 1000, output_tokens: 100, total_tokens: 1100 };
      return [
        ...items.flatMap((item, output_index) =>
          ["added", "done"].map((stage) => ({ type: `response.output_item.${stage}`, output_index, item })),
        ),
        { type: "response.completed", response: { status: "completed", output: items, usage } },
      ];
    },
  },
  messages: {
    messages: ({ system, messages }) => [
      { role: "system", content: system },
      ...messages.flatMap(({ role, content }) => {
        if (role !== "user" || typeof content === "string") return { role, content };
        return content.map((block) =>
          block.type === "tool_result" ? { role: "tool", content: block.content } : { role, content: [block] },
        );
      }),
    ],
    events(text, calls) {
      const blocks = [
        ...(text
          ? [
              [
                { type: "text", text: "" },
                { type: "text_delta", text },
              ],
            ]
          : []),
        ...calls.map(({ id, name, args }) => [
          { type: "tool_use", id, name, input: {} },
          { type: "input_json_delta", partial_json: JSON.stringify(args) },
        ]),
      ];
      return [
        {
          type: "message_start",
          message: { id: "msg", role: "assistant", content: [], usage: { input_tokens: 1000, output_tokens: 0 } },
        },
        ...blocks.flatMap(([content_block, delta], index) => [
          { type: "content_block_start", index, content_block },
          { type: "content_block_delta", index, delta },
          { type: "content_block_stop", index },
        ]),
        {
          type: "message_delta",
          delta: { stop_reason: calls.length > 0 ? "tool_use" : "end_turn" },
          usage: { output_tokens: 100 },
        },
        { type: "message_stop" },
      ];
    },
  },
};
