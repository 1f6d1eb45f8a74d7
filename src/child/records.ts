import { logError } from "../log.ts";

/** A JSON string is cut after this many bytes. */
export const MAX_STRING = 5 * 1024 * 1024;
export const CUT_MARKER = "\n[Cut here: over the limit of 5 MB]";

/** Records that only repeat what others said, however large. Pi writes `type` first, and `role` first in a message. */
const REPEATS =
  /^\{"type":"(agent_end|turn_end|message_start)"|^\{"type":"message_end","message":\{"role":"(?!assistant)/;
const HEAD_BYTES = 64;
const [LF, QUOTE, BACKSLASH, LETTER_U] = [0x0a, 0x22, 0x5c, 0x75];

/** Turns a child's stdout into JSON records, in bounded memory. Lines that are not records are dropped. */
export class RecordReader {
  #parts: Buffer[] = [];
  #size = 0;
  #wanted: boolean | undefined;
  #cutter: StringCutter | undefined;
  readonly #onRecord: (record: { type: string }) => void;
  readonly #maxString: number;

  constructor(onRecord: (record: { type: string }) => void, maxString = MAX_STRING) {
    this.#onRecord = onRecord;
    this.#maxString = maxString;
  }

  push(chunk: Buffer): void {
    let start = 0;
    for (let end = chunk.indexOf(LF); end >= 0; end = chunk.indexOf(LF, start)) {
      this.#add(chunk.subarray(start, end));
      this.#endLine();
      start = end + 1;
    }
    this.#add(chunk.subarray(start));
  }

  #add(bytes: Buffer): void {
    if (this.#wanted === false) return;
    const part = this.#cutter?.cut(bytes) ?? bytes;
    if (part.length === 0) return;
    this.#parts.push(part);
    this.#size += part.length;
    if (this.#wanted === undefined && this.#size >= HEAD_BYTES) {
      const head = Buffer.concat(this.#parts, HEAD_BYTES).toString("latin1");
      this.#wanted = head.startsWith("{") && !REPEATS.test(head);
    }
    if (this.#wanted && !this.#cutter && this.#size > this.#maxString) {
      this.#cutter = new StringCutter(this.#maxString);
      this.#parts = [this.#cutter.cut(Buffer.concat(this.#parts))];
      this.#size = this.#parts[0]?.length ?? 0;
    }
    if (this.#size > this.#maxString * 5) this.#wanted = false;
    if (this.#wanted === false) this.#parts = [];
  }

  #endLine(): void {
    const line = Buffer.concat(this.#parts).toString();
    [this.#parts, this.#size, this.#wanted, this.#cutter] = [[], 0, undefined, undefined];
    if (!line.startsWith("{") || REPEATS.test(line)) return;
    let record: { type?: unknown };
    try {
      record = JSON.parse(line);
    } catch (error) {
      logError("parsing a line of a child's stdout", error);
      return;
    }
    if (typeof record.type === "string") this.#onRecord(record as { type: string });
  }
}

/** Shortens the long strings of a JSON text that arrives in pieces, between characters, so that it stays valid. */
class StringCutter {
  /** Bytes into the current string, or -1 outside one. */
  #length = -1;
  /** Bytes left of the current escape sequence, or -1 right after its backslash. */
  #escape = 0;
  #dropping = false;
  readonly #max: number;

  constructor(max: number) {
    this.#max = max;
  }

  cut(bytes: Buffer): Buffer {
    const pieces: Buffer[] = [];
    let from = 0;
    for (let at = 0; at < bytes.length; at++) {
      const byte = bytes[at] as number;
      if (this.#length < 0) {
        if (byte === QUOTE) this.#length = 0;
        continue;
      }
      this.#length++;
      if (this.#escape !== 0) {
        this.#escape = this.#escape > 0 ? this.#escape - 1 : byte === LETTER_U ? 4 : 0;
      } else if (byte === QUOTE) {
        if (this.#dropping) from = at;
        [this.#length, this.#dropping] = [-1, false];
      } else {
        if (byte === BACKSLASH) this.#escape = -1;
        const startsCharacter = (byte & 0xc0) !== 0x80;
        if (this.#dropping || this.#length <= this.#max || !startsCharacter) continue;
        this.#dropping = true;
        pieces.push(bytes.subarray(from, at), Buffer.from(JSON.stringify(CUT_MARKER).slice(1, -1)));
      }
    }
    if (!this.#dropping) pieces.push(bytes.subarray(from));
    return Buffer.concat(pieces);
  }
}
