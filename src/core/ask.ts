/** A way to put questions to the person who runs a command. */
export interface Ask {
  /** Each resolves with "" for no answer. */
  text(question: string): Promise<string>;
  secret(question: string): Promise<string>;
  /** `unattended` is the answer under `--yes`. */
  confirm(question: string, unattended: boolean): Promise<boolean>;
}
