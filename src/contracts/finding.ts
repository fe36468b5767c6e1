/** What a part sees when `check` asks it to prove its set-up. */
export interface Finding {
  readonly level: "ok" | "warn" | "skip" | "fail";
  readonly text: string;
  /** What it needs is down, which is no fault of the settings. */
  readonly unreachable?: true;
}
