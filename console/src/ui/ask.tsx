import { type ReactNode, type SubmitEvent, useEffect, useId, useRef, useState } from "react";
import { useAction } from "../api.ts";
import { Failure } from "./states.tsx";

/** The fields of a form that are filled in. */
export type Filled = Readonly<Record<string, string | undefined>>;

export function filledIn(event: SubmitEvent<HTMLFormElement>): Filled {
  event.preventDefault();
  const fields = [...new FormData(event.currentTarget)].map(([name, value]) => [name, String(value).trim()]);
  return Object.fromEntries(fields.filter(([, value]) => value !== ""));
}

interface Question {
  readonly title: string;
  /** The words on the button that goes ahead. */
  readonly confirm: string;
  /** What will happen, and any fields. */
  readonly children: ReactNode;
  /** `requestId` stays the same until the action has worked, so that a try after a lost answer does nothing twice. */
  act(filled: Filled, requestId: string): Promise<unknown>;
}

// `crypto.randomUUID` is missing from a page that is served without TLS.
const newId = () => crypto.getRandomValues(new BigUint64Array(2)).join("-");

/** A button whose action is taken only after a dialog. */
export function Ask({ label, className, act, ...question }: Question & { label: ReactNode; className?: string }) {
  const [isOpen, setOpen] = useState(false);
  const [requestId, setRequestId] = useState(newId);
  const actOnce = (filled: Filled) => act(filled, requestId).then(() => setRequestId(newId()));
  return (
    <>
      <button type="button" className={className} onClick={() => setOpen(true)}>
        {label}
      </button>
      {isOpen && <Dialog {...question} act={actOnce} onClose={() => setOpen(false)} />}
    </>
  );
}

function Dialog({
  title,
  confirm,
  children,
  act,
  onClose,
}: Omit<Question, "act"> & { act(filled: Filled): Promise<unknown>; onClose(): void }) {
  const dialog = useRef<HTMLDialogElement>(null);
  const titleId = useId();
  const action = useAction(act);
  const close = () => dialog.current?.close();
  useEffect(() => dialog.current?.showModal(), []);

  return (
    <dialog ref={dialog} aria-labelledby={titleId} onClose={onClose}>
      <form className="stack" onSubmit={(event) => action.mutate(filledIn(event), { onSuccess: close })}>
        <h2 id={titleId}>{title}</h2>
        {children}
        <Failure error={action.error} />
        <div className="inline end">
          <button type="button" onClick={close}>
            Not now
          </button>
          <button type="submit" className="primary" disabled={action.isPending}>
            {confirm}
          </button>
        </div>
      </form>
    </dialog>
  );
}
