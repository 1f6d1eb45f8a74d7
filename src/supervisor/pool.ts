export interface Slot {
  /** Resolves when it is this slot's turn, or when it is freed before that. */
  admitted: Promise<void>;
  free(): void;
}

/** Lets `size` holders in at a time, in the order they came. */
export class Pool {
  readonly #readSize: () => number;
  #size: number | undefined;
  /** The first `size` are in; the rest wait. */
  #line: (() => void)[] = [];

  constructor(readSize: () => number) {
    this.#readSize = readSize;
  }

  /** The size is read at first use, since a child learns its share only with its prompt. */
  get size(): number {
    this.#size ??= this.#readSize();
    return this.#size;
  }

  get full(): boolean {
    return this.#line.length >= this.size;
  }

  enter(): Slot {
    const { promise, resolve: admit } = Promise.withResolvers<void>();
    if (this.#line.push(admit) <= this.size) admit();
    const free = () => {
      admit();
      this.#line = this.#line.filter((other) => other !== admit);
      this.#line[this.size - 1]?.();
    };
    return { admitted: promise, free };
  }
}
