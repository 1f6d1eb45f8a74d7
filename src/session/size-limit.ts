import { DEFAULT_MAX_BYTES, DEFAULT_MAX_LINES } from "@earendil-works/pi-coding-agent";
import { messageOf } from "../errors.ts";
import type { Scratch } from "../scratch.ts";
import { fairShare, oneLine } from "../text.ts";

const CUT = " […cut]";
/** Left free for the line that names the file, and for a heading around the report. */
const RESERVE = { bytes: 1200, lines: 8 };
/** A status line ends with an id and a status, which fit in this many characters. */
const STATUS_END = 24;
/** The share of the bytes that status lines may take before they are shortened in the middle. */
const STATUS_SHARE = 0.8;

export interface Section {
  status: string;
  body: string[];
}

/** Joins the sections as lines within Pi's limits. Short pieces of a body stay whole, and long ones share the rest. */
export function withinLimits(sections: Section[], scratch: Scratch): string {
  const [maxBytes, maxLines] = [DEFAULT_MAX_BYTES - RESERVE.bytes, DEFAULT_MAX_LINES - RESERVE.lines];
  const bytesOf = (text: string) => Buffer.byteLength(text) + 1;
  const linesOf = (text: string) => text.split("\n", maxLines + 1).length;
  const wholeStatuses = sections.map(({ status }) => status);
  const statusBytes = fairShare(wholeStatuses, bytesOf, maxBytes * STATUS_SHARE);
  const statuses = wholeStatuses.map((status) => shorten(status, statusBytes, maxLines, status.slice(-STATUS_END)));
  const pieces = sections.flatMap(({ body }) => body);
  const bytes = fairShare(pieces, bytesOf, maxBytes - bytesOf(statuses.join("\n")));
  const lines = fairShare(pieces, linesOf, maxLines - linesOf(statuses.join("\n")));
  const whole = sections.flatMap(({ status, body }) => [status, ...body]).join("\n");
  if (Math.min(statusBytes, bytes, lines) === Number.POSITIVE_INFINITY) return whole;

  const hasRoom = lines > 0 && bytes > bytesOf(CUT);
  const shown = sections.flatMap(({ body }, index) => [
    statuses[index],
    ...(hasRoom ? body.map((piece) => shorten(piece, bytes, Math.min(lines, maxLines))) : []),
  ]);
  try {
    return `${shown.join("\n")}\n\nCut to fit. The full text is in ${scratch.save(".md", whole)}`;
  } catch (error) {
    return `${shown.join("\n")}\n\nCut to fit, and the full text could not be saved: ${oneLine(messageOf(error))}`;
  }
}

/** The text with its line break takes at most `bytes` and `lines`. If it has to be cut, `end` follows the cut. */
function shorten(text: string, bytes: number, lines: number, end = ""): string {
  const head = text.split("\n", lines).join("\n");
  if (head.length === text.length && Buffer.byteLength(text) < bytes) return text;
  const room = Math.min(bytes - 1, Buffer.byteLength(text)) - Buffer.byteLength(CUT + end);
  return head.slice(0, new TextEncoder().encodeInto(head, new Uint8Array(Math.max(0, room))).read) + CUT + end;
}
