export const STYLE = `
:root {
  color-scheme: light dark;
  --page: #f6f5f1; --card: #fff; --well: #f6f5f1; --line: #dedbd2; --ink: #1d1c19; --quiet: #625f56;
  --accent: #1f5c57; --on-accent: #fff; --chosen: #edf5f3; --warn: #7a4b00; --warn-well: #fdf3dd; --bad: #a02622; --bad-well: #fcebea;
}
@media (prefers-color-scheme: dark) {
  :root {
    --page: #131413; --card: #1c1e1d; --well: #252827; --line: #363a38; --ink: #ecebe6; --quiet: #a7a9a2;
    --accent: #7fd0c4; --on-accent: #0d2320; --chosen: #1e2e2c; --warn: #f0c674; --warn-well: #33290f; --bad: #ffb0aa; --bad-well: #3a1b19;
  }
}
* { box-sizing: border-box; margin: 0; min-width: 0; }
body {
  display: grid; place-content: center; grid-template-columns: minmax(0, 30rem); gap: 1rem; min-height: 100dvh; padding: 1.5rem 1rem;
  background: var(--page); color: var(--ink); font: 1rem/1.5 system-ui, sans-serif; overflow-wrap: anywhere;
}
header { display: flex; align-items: center; gap: .5rem; padding-inline: .25rem; font-weight: 600; letter-spacing: .01em; }
header svg { width: 1.4rem; fill: var(--accent); }
main, form { display: grid; gap: 1.1rem; }
main { padding: clamp(1.25rem, 5vw, 2rem); border: 1px solid var(--line); border-radius: .9rem; background: var(--card); }
h1 { font-size: 1.35rem; line-height: 1.25; letter-spacing: -.01em; }
a { color: var(--accent); }
small, dt, .quiet { color: var(--quiet); font-size: .875rem; }
small { display: block; }
dl { padding: .9rem 1rem; border-radius: .6rem; background: var(--well); }
dd + dt { margin-top: .7rem; }
dd strong, label strong, legend, .field { font-weight: 600; }
.warn, .bad { padding: .7rem 1rem; border-radius: .6rem; font-size: .9rem; }
.warn { background: var(--warn-well); color: var(--warn); }
.bad { background: var(--bad-well); color: var(--bad); }
fieldset { display: grid; gap: .5rem; padding: 0; border: 0; }
legend { margin-bottom: .5rem; padding: 0; }
.choice { display: flex; gap: .75rem; padding: .7rem .9rem; border: 1px solid var(--line); border-radius: .6rem; cursor: pointer; }
.choice:has(:checked) { border-color: var(--accent); background: var(--chosen); }
.choice input { flex: none; width: 1.1rem; height: 1.1rem; margin-top: .2rem; accent-color: var(--accent); }
.field { display: grid; gap: .35rem; }
.field input, button, .button { min-height: 2.75rem; padding: .55rem .9rem; border: 1px solid var(--line); border-radius: .6rem; font: inherit; }
.field input { border-color: var(--quiet); background: var(--card); color: inherit; }
.actions { display: flex; flex-wrap: wrap; gap: .6rem; }
button, .button { flex: 1 1 8rem; background: none; color: inherit; font-weight: 600; text-align: center; text-decoration: none; cursor: pointer; }
.button { flex-basis: 100%; }
button:hover, .button:hover { background: var(--well); }
button.primary { border-color: var(--accent); background: var(--accent); color: var(--on-accent); }
button.primary:hover { filter: brightness(1.1); }
:focus-visible { outline: 2px solid var(--accent); outline-offset: 2px; }
`;
