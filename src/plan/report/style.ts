/** What every report page shares. Text colours keep a contrast of 4.5:1 in both schemes. */
export const pageStyle = `
:root { color-scheme: light dark; --page: #f6f7f9; --card: #fff; --text: #1b2230; --muted: #566074; --line: #d9dee7;
  --good: #13734a; --bad: #b92a2a; --warn: #8a5a00; --unsure: #6b43c2; --link: #1d5fc4; }
@media (prefers-color-scheme: dark) {
  :root { --page: #0f131a; --card: #181e28; --text: #e6eaf1; --muted: #9ba6b9; --line: #303949;
    --good: #56d19a; --bad: #ff8a85; --warn: #efb950; --unsure: #bda2ff; --link: #82b4ff; }
}
* { box-sizing: border-box; }
body { margin: 0; background: var(--page); color: var(--text); font: 15px/1.5 system-ui, sans-serif; }
main { max-width: 1120px; margin: 0 auto; padding: 28px 20px 48px; overflow-wrap: anywhere; }
h1 { font-size: 24px; line-height: 1.25; margin: 8px 0 4px; }
h2 { font-size: 17px; margin: 26px 0 10px; }
h3 { font-size: 15px; margin: 0 0 6px; }
p { margin: 4px 0; }
a { color: var(--link); }
code { font: 13px ui-monospace, monospace; }
summary { cursor: pointer; color: var(--link); padding: 4px 0; }
dl { display: grid; grid-template-columns: max-content minmax(0, 1fr); gap: 2px 16px; margin: 6px 0 0; }
dt, .muted, thead { color: var(--muted); }
dd { margin: 0; grid-column: 2; }
.completes, .unchanged { --tone: var(--good); }
.blocked, .blocker { --tone: var(--bad); }
.warning { --tone: var(--warn); }
.unknown { --tone: var(--unsure); }
.badge { color: var(--tone); border: 1px solid; border-radius: 99px; padding: 1px 9px; font-size: 12px; font-weight: 600;
  white-space: nowrap; }
.card, .finding, .scroll { background: var(--card); border: 1px solid var(--line); border-radius: 8px; margin: 0 0 12px; }
.card, .finding { padding: 14px 16px; }
.finding { border-left: 4px solid var(--tone); }
footer { font-size: 13px; }
.scroll { overflow-x: auto; }
table { border-collapse: collapse; width: 100%; font-size: 14px; font-variant-numeric: tabular-nums; overflow-wrap: normal; }
th, td { text-align: left; padding: 7px 12px; font-weight: 400; }
thead th { font-size: 13px; }
tbody tr { border-top: 1px solid var(--line); }
`;
