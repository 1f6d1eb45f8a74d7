import { DEFAULT_MAX_BYTES, DEFAULT_MAX_LINES } from "@earendil-works/pi-coding-agent";
import { messageOf } from "../errors.ts";
import type { Scratch } from "../store/scratch.ts";
import { fairShare, oneLine } from "../text.ts";

const CUT = " […cut]";
/** Left free for the line that names the file, and for a heading around the report. */
const RESERVE = { bytes: 1200, lines: 8 };

/** Joins `pieces` as lines within Pi's limits. Short ones, status lines among them, stay whole; long ones share the rest. */
export function withinLimits(pieces: string[], scratch: Scratch): string {
  const whole = pieces.join("\n");
  const [maxBytes, maxLines] = [DEFAULT_MAX_BYTES - RESERVE.bytes, DEFAULT_MAX_LINES - RESERVE.lines];
  const bytes = fairShare(pieces, (piece) => Buffer.byteLength(piece) + 1, maxBytes);
  const lines = fairShare(pieces, (piece) => piece.split("\n", maxLines + 1).length, maxLines);
  if (bytes === Number.POSITIVE_INFINITY && lines === bytes) return whole;

  const shown = pieces.map((piece) => {
    const head = piece.split("\n", Math.min(lines, maxLines + 1)).join("\n");
    if (head.length === piece.length && Buffer.byteLength(piece) < bytes) return piece;
    const room = Math.min(bytes - 1, Buffer.byteLength(piece)) - Buffer.byteLength(CUT);
    return head.slice(0, new TextEncoder().encodeInto(head, new Uint8Array(Math.max(0, room))).read) + CUT;
  });
  try {
    return `${shown.join("\n")}\n\nCut to fit. The full text is in ${scratch.save(".md", whole)}`;
  } catch (error) {
    return `${shown.join("\n")}\n\nCut to fit, and the full text could not be saved: ${oneLine(messageOf(error))}`;
  }
}
