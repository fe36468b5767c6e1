import { Fragment, type ReactNode, useEffect, useRef } from "react";
import { escapeLine } from "../../../src/lib/text/escape.ts";
import { linkTo } from "../route.ts";
import type { Tone } from "./badge.tsx";

interface PageProps {
  readonly title: string;
  readonly lede?: ReactNode;
  /** The name of the list that this page is one item of. */
  readonly back?: string;
  readonly actions?: ReactNode;
  readonly narrow?: boolean;
  readonly children: ReactNode;
}

export function Page({ title, lede, back, actions, narrow = false, children }: PageProps) {
  const heading = useRef<HTMLHeadingElement>(null);
  // No new document is loaded, so the keyboard and a screen reader have to be brought to the new page.
  useEffect(() => {
    scrollTo(0, 0);
    heading.current?.focus({ preventScroll: true });
  }, []);
  useEffect(() => {
    document.title = `${escapeLine(title)} · Propylon`;
  }, [title]);

  return (
    <main className={narrow ? "narrow" : undefined}>
      <header>
        <div>
          {back && (
            <a className="back" href={linkTo(back.toLowerCase())}>
              ‹ {back}
            </a>
          )}
          <h1 ref={heading} tabIndex={-1}>
            {escapeLine(title)}
          </h1>
          {lede && <div className="soft">{lede}</div>}
        </div>
        {actions && <div className="inline">{actions}</div>}
      </header>
      {children}
    </main>
  );
}

export function Section({ title, aside, children }: { title: string; aside?: ReactNode; children: ReactNode }) {
  return (
    <section>
      <header>
        <h2>{title}</h2>
        {aside}
      </header>
      {children}
    </section>
  );
}

/** Labels and what they say. One with nothing to say is left out. */
export function Facts({ facts }: { facts: Readonly<Record<string, ReactNode>> }) {
  return (
    <dl className="facts">
      {Object.entries(facts)
        .filter(([, fact]) => fact || fact === 0)
        .map(([label, fact]) => (
          <Fragment key={label}>
            <dt>{label}</dt>
            <dd>{fact}</dd>
          </Fragment>
        ))}
    </dl>
  );
}

export function Tile({ label, figure, children }: { label: string; figure: string; children?: ReactNode }) {
  return (
    <div className="card">
      <span className="soft small">{label}</span>
      <strong>{figure}</strong>
      {children}
    </div>
  );
}

/** Draws a share that the text beside it also gives. */
export function Bar({ share, tone = "busy" }: { share: number; tone?: Tone }) {
  return (
    <div className="bar" data-tone={tone}>
      <div style={{ width: `${Math.min(1, share || 0) * 100}%` }} />
    </div>
  );
}

interface ChoiceProps<Option> {
  readonly label: string;
  readonly options: Readonly<Record<string, Option>>;
  readonly chosen: Option;
  onChoose(option: Option): void;
}

export function Choice<Option>({ label, options, chosen, onChoose }: ChoiceProps<Option>) {
  return (
    <fieldset className="choice" aria-label={label}>
      {Object.entries(options).map(([name, option]) => (
        <button key={name} type="button" aria-pressed={option === chosen} onClick={() => onChoose(option)}>
          {name}
        </button>
      ))}
    </fieldset>
  );
}
