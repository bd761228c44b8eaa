"""The style sheet of the mutation report."""

STYLE = """
:root {
  color-scheme: light dark;
  --page: #fff; --panel: #f5f7fa; --ink: #1c2430; --faint: #5d6877; --rule: #d9dee6;
  --green: #17702f; --red: #b92222; --amber: #8f5600; --blue: #2a5db0; --purple: #8138b5;
}
@media (prefers-color-scheme: dark) {
  :root {
    --page: #14171c; --panel: #1d222a; --ink: #e2e7ee; --faint: #9aa5b4; --rule: #343c48;
    --green: #62c97e; --red: #ff8a80; --amber: #e8b04e; --blue: #8ab4f8; --purple: #d0a2f5;
  }
  .net svg { filter: invert(1) hue-rotate(180deg); mix-blend-mode: screen; }
}
.killed, .timeout, .after { --tone: var(--green); }
.killable, .before { --tone: var(--red); }
.undecided, .warning { --tone: var(--amber); }
.error { --tone: var(--purple); }
.equivalent { --tone: var(--blue); }
.removed { --tone: var(--faint); }
.badge, summary.line, .before, .after, .warning {
  background: color-mix(in srgb, var(--tone) 11%, transparent);
}

* { box-sizing: border-box; }
body {
  max-width: 84rem; margin: 0 auto; padding: 1.5rem clamp(.75rem, 3vw, 2rem);
  background: var(--page); color: var(--ink);
  font: 15px/1.5 system-ui, sans-serif; overflow-wrap: anywhere;
}
h1 { margin: 0; font-size: 1em; font-weight: normal; color: var(--faint); }
h2 { margin: 0; font-size: 1.6em; }
h3 { margin: 1.5rem 0 .5rem; font-size: 1.05em; }
p { margin: .4rem 0; }
a { color: var(--blue); }
code, pre, .number { font: 13px/1.6 ui-monospace, Menlo, Consolas, "DejaVu Sans Mono", monospace; }
code, pre { white-space: pre-wrap; }
pre { margin: 0; }
nav { max-width: 56rem; }
section ~ section, nav + section, footer {
  margin-top: 2rem; padding-top: 1.5rem; border-top: 1px solid var(--rule);
}
.faint, .number, footer, th { color: var(--faint); }
.score { font-size: 1.25em; }
.warning { padding: .5rem .75rem; border-left: 3px solid var(--tone); }
.badge {
  display: inline-block; padding: 0 .6em; border-radius: 1em;
  color: var(--tone); font-size: 13px; font-weight: 600; white-space: nowrap;
}
.columns { display: grid; grid-template-columns: minmax(0, 1fr); gap: 0 2.5rem; }
@media (min-width: 60rem) {
  .columns { grid-template: auto 1fr / minmax(0, 1fr) minmax(0, 2fr); }
  .mutants { grid-row: span 2; }
}

table { width: 100%; border-collapse: collapse; font-variant-numeric: tabular-nums; }
th, td { padding: .25rem .4rem; border-bottom: 1px solid var(--rule); text-align: left; }
th { font-size: 13px; font-weight: normal; }
th, td + td { white-space: nowrap; }
tr > :nth-child(2) { width: 40%; }
tr > :nth-child(n+3) { text-align: right; }
.bar { display: grid; grid-template-columns: 2.2em 1fr; align-items: center; }
.bar div { display: flex; gap: 1px; height: 8px; }
.bar span { background: var(--tone); border-radius: 2px; }
.bar .removed { background: var(--rule); }

.net, figure { border: 1px solid var(--rule); border-radius: 6px; overflow: hidden; }
.net { background: var(--page); }
.net svg { display: block; max-width: 100%; height: auto; margin: auto; }
figure { margin: 0 0 1rem; }
figure:target { outline: 2px solid var(--blue); }
figcaption { padding: .35rem .75rem; background: var(--panel); font-size: 13px; }
summary { cursor: pointer; }
.line { display: flex; gap: .75rem; padding-right: .6rem; border-left: 3px solid transparent; }
.line code { flex: 1; min-width: 0; }
.number { flex: none; width: 4ch; text-align: right; white-space: nowrap; user-select: none; }
summary.line { border-color: var(--tone); align-items: baseline; }
.count { color: var(--tone); font-size: 12px; font-weight: 600; white-space: nowrap; }
.count::after { content: " ▸"; }
[open] > summary > .count::after { content: " ▾"; }
.mutant { padding: .25rem .75rem .25rem clamp(.75rem, 5vw, 3rem); background: var(--panel); }
.mutant { font-size: 13px; }
.mutant[open] { padding-bottom: .6rem; }
.mutant[open] > summary { margin-bottom: .3rem; }
.before, .after { padding: 0 .5rem 0 3ch; }
.before::before, .after::before { float: left; margin-left: -2ch; color: var(--tone); }
.before::before { content: "-"; }
.after::before { content: "+"; }
.reason { margin: .3rem 0; color: var(--faint); font-size: 12px; }
.test { padding: .6rem .75rem; white-space: pre; overflow-x: auto; user-select: all; }
footer { font-size: 13px; }
dl { display: grid; grid-template-columns: max-content 1fr; gap: .3rem .75rem; }
dd { margin: 0; }
"""
