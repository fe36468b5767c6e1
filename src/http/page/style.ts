/** In the console's colours. */
export const STYLE = `
:root {
  color-scheme: light dark;
  --page: light-dark(#f7f6f2, #141413);
  --card: light-dark(#fff, #1d1d1b);
  --well: light-dark(#f3f1ec, #282825);
  --line: light-dark(#e3e0d8, #3c3b37);
  --ink: light-dark(#1c1b19, #f0eee8);
  --quiet: light-dark(#625f57, #aaa69c);
  --warn: light-dark(#835200, #ecbb62);
  --bad: light-dark(#ad2c21, #f59a8e);
}
* { box-sizing: border-box; margin: 0; min-width: 0; }
body {
  display: grid; place-content: center; grid-template-columns: minmax(0, 30rem); gap: 1rem; min-height: 100dvh; padding: 1.5rem 1rem;
  background: var(--page); color: var(--ink); font: 1rem/1.5 Inter, system-ui, sans-serif; overflow-wrap: anywhere;
}
header { display: flex; align-items: center; gap: .5rem; padding-inline: .25rem; font-weight: 600; letter-spacing: .01em; }
header svg { width: 1.5rem; border-radius: .33rem; background: var(--ink); fill: var(--page); }
main, form { display: grid; gap: 1.1rem; }
main { padding: clamp(1.25rem, 5vw, 2rem); border: 1px solid var(--line); border-radius: .9rem; background: var(--card); }
h1 { font-size: 1.35rem; line-height: 1.25; letter-spacing: -.01em; }
a { color: var(--ink); }
small, dt, .quiet { color: var(--quiet); font-size: .875rem; }
small { display: block; }
dl { padding: .9rem 1rem; border-radius: .6rem; background: var(--well); }
dd + dt { margin-top: .7rem; }
dd strong, label strong, legend, .field { font-weight: 600; }
.warn, .bad { padding: .7rem 1rem; border-radius: .6rem; background: color-mix(in srgb, currentcolor 10%, var(--card)); font-size: .9rem; }
.warn { color: var(--warn); }
.bad { color: var(--bad); }
fieldset { display: grid; gap: .5rem; padding: 0; border: 0; }
legend { margin-bottom: .5rem; padding: 0; }
.choice { display: flex; gap: .75rem; padding: .7rem .9rem; border: 1px solid var(--line); border-radius: .6rem; cursor: pointer; }
.choice:has(:checked) { border-color: var(--ink); background: var(--well); }
.choice input { flex: none; width: 1.1rem; height: 1.1rem; margin-top: .2rem; accent-color: var(--ink); }
.field { display: grid; gap: .35rem; }
.field input, button, .button { min-height: 2.75rem; padding: .55rem .9rem; border: 1px solid var(--line); border-radius: .6rem; font: inherit; }
.field input { border-color: var(--quiet); background: var(--card); color: inherit; }
.actions { display: flex; flex-wrap: wrap; gap: .6rem; }
button, .button { flex: 1 1 8rem; background: none; color: inherit; font-weight: 600; text-align: center; text-decoration: none; cursor: pointer; }
.button { flex-basis: 100%; }
button:hover, .button:hover { background: var(--well); }
button.primary { border-color: var(--ink); background: var(--ink); color: var(--card); }
button.primary:hover { opacity: .88; }
:focus-visible { outline: 2px solid var(--ink); outline-offset: 2px; }
`;
