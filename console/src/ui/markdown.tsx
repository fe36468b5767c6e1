import { type ReactNode, useMemo } from "react";
import renderMarkdown, { type Components } from "react-markdown";
import remarkGfm from "remark-gfm";
import { escapeInvisible } from "../../../src/lib/text/escape.ts";
import { Words } from "./text.tsx";

const MAX_CHARS = 60_000;
const MAX_MARKS = 3000;
const MAX_DEPTH = 40;

/** Someone else's Markdown. HTML in it is shown as text, and nothing that it names is fetched. */
export function Markdown({ text }: { text: string }) {
  const rendered = useMemo(() => render(text), [text]);
  if (rendered) return <div className="markdown">{rendered}</div>;
  return (
    <div className="stack">
      <p className="soft small">This is too long or too intricate to format, so it is shown as written.</p>
      <Words>{text}</Words>
    </div>
  );
}

/** The parser's time grows with the square of the marks in a paragraph, and the page would hang meanwhile. */
function isSlowToParse(text: string): boolean {
  if (text.length > MAX_CHARS) return true;
  const marks = text.split(/\r?\n\r?\n/).map((paragraph) => paragraph.match(/[*_~[\]]/g)?.length ?? 0);
  return marks.reduce((work, count) => work + count ** 2, 0) > MAX_MARKS ** 2;
}

function render(text: string): ReactNode {
  if (isSlowToParse(text)) return undefined;
  try {
    // Called as a function, since an error thrown by a component would take the whole console down.
    return renderMarkdown({
      children: text.replaceAll("\r\n", "\n"),
      // "~5 to ~10" is not struck out.
      remarkPlugins: [[remarkGfm, { singleTilde: false }]],
      rehypePlugins: [() => keepHtmlBlocks, () => spellOutInvisible],
      components: COMPONENTS,
    });
  } catch {
    return undefined;
  }
}

type TreeNode = { type: string; value?: string; children?: TreeNode[] };

/** A block of HTML is shown as text, which would otherwise run on as one line. */
function keepHtmlBlocks(tree: TreeNode): void {
  tree.children = tree.children?.map((node) =>
    node.type === "raw" ? { type: "element", tagName: "pre", properties: {}, children: [node] } : node,
  );
}

/** After parsing, since the parser turns `&#x202e;` into the character itself. */
function spellOutInvisible(tree: TreeNode): void {
  function visit(node: TreeNode, depth: number): void {
    if (depth > MAX_DEPTH) throw new Error("Nested too deeply.");
    if (node.value) node.value = escapeInvisible(node.value);
    for (const child of node.children ?? []) visit(child, depth + 1);
  }
  visit(tree, 0);
}

/** Only a whole web or mail address is a link: a relative one would lead into the console, in the console's name. */
function Link({ href = "", isBare, children }: { href: string | undefined; isBare?: boolean; children: ReactNode }) {
  if (!/^(https?:\/\/|mailto:)/i.test(href) || !URL.canParse(href)) return children;
  const url = new URL(href);
  // Its words can name any place, so the real one stands beside them.
  const place = url.host || url.pathname;
  const isPlain = isBare && href.startsWith(`${url.origin}/`);
  return (
    <>
      <a href={url.href} title={url.href} target="_blank" rel="noreferrer">
        {children}
      </a>
      {!isPlain && <span className="soft small"> ({place})</span>}
    </>
  );
}

const COMPONENTS: Components = {
  // The page has its own h1 and h2.
  h1: "h3",
  h2: "h4",
  h3: "h5",
  h4: "h6",
  h5: "h6",
  a: ({ href, children }) => (
    <Link href={href} isBare={children === href}>
      {children}
    </Link>
  ),
  // Fetching a picture would carry whatever is in its address to that host.
  img: ({ src, alt }) => <Link href={src}>[Picture{alt && `: ${escapeInvisible(alt)}`}]</Link>,
  input: ({ checked }) => (checked ? "☑" : "☐"),
  table: ({ children }) => (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: a wide table has to scroll by keyboard too.
    <div className="wide" tabIndex={0}>
      <table>{children}</table>
    </div>
  ),
};
