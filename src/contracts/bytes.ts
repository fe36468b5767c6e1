const MOST_LOOSE = 1024;

/** Bytes that arrive in parts. Small parts are joined as they come: each costs a hundred bytes, even if it holds one. */
export class Bytes {
  readonly #parts: Buffer[] = [];
  #loose = 0;
  #size = 0;

  get size(): number {
    return this.#size;
  }

  add(part: Buffer): void {
    this.#parts.push(part);
    this.#size += part.length;
    if (++this.#loose < MOST_LOOSE) return;
    this.#parts.push(Buffer.concat(this.#parts.splice(-MOST_LOOSE)));
    this.#loose = 0;
  }

  /** Hands over all that has come, and starts again from nothing. */
  take(): Buffer {
    const parts = this.#parts.splice(0);
    this.#loose = this.#size = 0;
    return parts.length === 1 ? (parts[0] as Buffer) : Buffer.concat(parts);
  }
}
