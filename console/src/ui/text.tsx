import { useEffect, useState } from "react";
import { escapeInvisible, escapeLine } from "../../../src/lib/text/escape.ts";
import { roughly } from "../format.ts";

/** Someone else's text, with what is invisible in it spelt out. */
export function Words({ children }: { children: string }) {
  return <span className="words">{escapeInvisible(children)}</span>;
}

/** A message of the gateway's, which puts settings and commands between backticks. */
export function Message({ children }: { children: string }) {
  const parts = children.split(/`([^`\n]+)`/).map((text, place) => ({ text: escapeInvisible(text), place }));
  return (
    <span className="words">
      {parts.map(({ text, place }) => (place % 2 ? <code key={place}>{text}</code> : text))}
    </span>
  );
}

/** Someone else's name for a thing, on one line. */
export function Name({ children }: { children: string }) {
  return <code className="words">{escapeLine(children)}</code>;
}

export function Names({ names, none = "None" }: { names: readonly string[]; none?: string }) {
  if (names.length === 0) return <span className="soft">{none}</span>;
  return (
    <span className="chips">
      {[...new Set(names)].map((name) => (
        <Name key={name}>{name}</Name>
      ))}
    </span>
  );
}

export function Owner({ caller, actor }: { caller?: string | null; actor?: string | null }) {
  return <span className="words">{escapeLine(actor ? `${caller} for ${actor}` : (caller ?? ""))}</span>;
}

/** The time, anew at this interval. */
export function useNow(everyMs: number): number {
  const [now, setNow] = useState(Date.now);
  useEffect(() => {
    const timer = setInterval(() => setNow(Date.now()), everyMs);
    return () => clearInterval(timer);
  }, [everyMs]);
  return now;
}

/** A moment as its distance from now, with the exact time on hover. */
export function When({ time }: { time: string }) {
  const ahead = Date.parse(time) - useNow(5000);
  const distance = ahead > 0 ? `in ${roughly(ahead)}` : `${roughly(-ahead)} ago`;
  return (
    <time dateTime={time} title={new Date(time).toLocaleString()}>
      {Math.abs(ahead) < 10_000 ? "just now" : distance}
    </time>
  );
}
