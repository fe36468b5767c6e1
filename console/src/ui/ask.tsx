import { type ReactNode, type RefObject, type SubmitEvent, useEffect, useId, useRef, useState } from "react";
import { ApiError, isOutcomeUnknown, useAction } from "../api.ts";
import { Failure } from "./states.tsx";

/** The fields of a form that are filled in. */
export type Filled = Readonly<Record<string, string | undefined>>;

export function filledIn(event: SubmitEvent<HTMLFormElement>): Filled {
  event.preventDefault();
  const fields = [...new FormData(event.currentTarget)].map(([name, value]) => [name, String(value).trim()]);
  return Object.fromEntries(fields.filter(([, value]) => value !== ""));
}

export const numberIn = (text: string | undefined) => (text === undefined ? undefined : Number(text));

interface Question {
  readonly title: string;
  /** The words on the button that goes ahead. */
  readonly confirm: string;
  /** False while something that must be seen first is missing. */
  readonly canConfirm?: boolean;
  /** What will happen, and any fields. */
  readonly children: ReactNode;
  /** `requestId` stays the same until the action has worked, so that a try after a lost answer does nothing twice. */
  act(filled: Filled, requestId: string): Promise<unknown>;
}

// `crypto.randomUUID` is missing from a page that is served without TLS.
const newId = () => crypto.getRandomValues(new BigUint64Array(2)).join("-");

/** A button whose action is taken only after a dialog. */
export function Ask({ label, className, act, ...question }: Question & { label: ReactNode; className?: string }) {
  const dialog = useRef<HTMLDialogElement>(null);
  const [hasDialog, setHasDialog] = useState(false);
  const open = () => (dialog.current ? dialog.current.showModal() : setHasDialog(true));
  const [requestId, setRequestId] = useState(newId);
  const actOnce = (filled: Filled) => act(filled, requestId).then(() => setRequestId(newId()));
  return (
    <>
      <button type="button" className={className} onClick={open}>
        {label}
      </button>
      {hasDialog && <Dialog {...question} dialog={dialog} act={actOnce} onDiscard={() => setHasDialog(false)} />}
    </>
  );
}

interface DialogProps extends Omit<Question, "act"> {
  readonly dialog: RefObject<HTMLDialogElement | null>;
  act(filled: Filled): Promise<unknown>;
  onDiscard(): void;
}

function Dialog({ title, confirm, canConfirm = true, children, dialog, act, onDiscard }: DialogProps) {
  const titleId = useId();
  const action = useAction(act);
  // Escape, or a phone's Back, is easily pressed by mistake. It only hides a form that has been typed in.
  const hasDraft = useRef(false);
  const discard = () => {
    hasDraft.current = false;
    if (dialog.current?.open) dialog.current.close();
    else onDiscard();
  };
  useEffect(() => dialog.current?.showModal(), [dialog]);

  return (
    <dialog ref={dialog} aria-labelledby={titleId} onClose={() => hasDraft.current || onDiscard()}>
      <form
        className="stack"
        onInput={() => (hasDraft.current = true)}
        onSubmit={(event) => action.mutate(filledIn(event), { onSuccess: discard })}
      >
        <h2 id={titleId}>{title}</h2>
        {children}
        <Failure error={withLabels(action.error, dialog.current)} />
        <div className="inline end">
          {action.isPending && (
            <span className="soft small late" role="status">
              Waiting for the gateway…
            </span>
          )}
          <button type="button" onClick={discard}>
            {action.isPending || isOutcomeUnknown(action.error) ? "Close" : "Not now"}
          </button>
          <button type="submit" className="primary" disabled={action.isPending || !canConfirm}>
            {confirm}
          </button>
        </div>
      </form>
    </dialog>
  );
}

/** `/api` says `days: must be …`, and a person knows that field by its label. */
function withLabels(error: Error | null, dialog: HTMLDialogElement | null): Error | null {
  if (!(error instanceof ApiError && error.status === 400)) return error;
  const message = error.message.replace(/(?<=^|; )(\w+)[\w.]*: /g, (path, name) => {
    const field = dialog?.querySelector(`[name="${name}"], [data-name="${name}"]`);
    const label = field?.closest("label")?.firstChild?.textContent;
    return label ? `“${label}” ` : path;
  });
  return new ApiError(error.status, message);
}
