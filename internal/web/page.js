"use strict";

const byID = id => document.getElementById(id);
const data = JSON.parse(byID("data").textContent);
const number = n => n.toLocaleString("en-US", {maximumFractionDigits: 1});
const stamp = time => new Date(time).toISOString().slice(0, 19).replace("T", " ") + " UTC";
const tones = {used: "In use", blocked: "Blocked", deferred: "Left for later", waiting: "Unneeded", going: "Goes", unmanaged: "In no group"};
// Beyond this many nodes, each is a bar without its name.
const roomy = 60;
const listed = 200;

// make is how all of the cluster's text enters the page: append never reads a string as markup.
function make(tag, className, ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...children.filter(Boolean));
  return element;
}

const lead = card => card.passages[0].points[0];
const labelsOf = card => (card.labels ?? []).map(i => data.labels[i]);

function show(tone, title, facts, passages) {
  const detail = byID("detail");
  detail.className = tone;
  detail.replaceChildren(title, make("p", "facts", facts));
  for (const {title, points} of passages.filter(p => p.points.length)) {
    detail.append(make("h3", "", title));
    for (const p of points.slice(0, listed)) {
      detail.append(make("div", "point", p.reason && make("code", "", p.reason), p.about && make("b", "", p.about),
        make("p", "", p.message), p.fix && make("p", "fix", p.fix)));
    }
    if (points.length > listed) detail.append(make("p", "facts", `and ${number(points.length - listed)} more`));
  }
  detail.scrollTop = 0;
  document.querySelector("[aria-current]")?.removeAttribute("aria-current");
}

// opener returns a button that explains a card.
function opener(card, ...children) {
  const button = make("button", card.tone, ...children);
  button.addEventListener("click", () => {
    show(card.tone, make("h2", "", `${card.kind}/${card.name} `, make("span", "", card.headline)), card.facts, card.passages);
    for (const [title, lines] of [["Pods like it", card.others ?? []], ["Labels", labelsOf(card)]]) {
      const more = lines.length > listed && `\nand ${number(lines.length - listed)} more`;
      if (lines.length) byID("detail").append(make("h3", "", title), make("p", "labels", lines.slice(0, listed).join("\n"), more));
    }
    button.setAttribute("aria-current", "true");
  });
  return button;
}

// A list is one stop for Tab, however long, and the arrow keys move within it.
function rove(list) {
  list.addEventListener("focusin", event => setStop(list, event.target));
  list.addEventListener("keydown", event => {
    const shown = [...list.querySelectorAll("button:not([hidden])")], at = shown.indexOf(event.target);
    const across = getComputedStyle(list).gridTemplateColumns.split(" ").length;
    const to = {ArrowLeft: at - 1, ArrowRight: at + 1, ArrowUp: at - across, ArrowDown: at + across, Home: 0, End: shown.length - 1}[event.key];
    if (to === undefined || event.altKey || event.metaKey) return;
    event.preventDefault();
    shown[to]?.focus();
  });
  return list;
}

function setStop(list, button) {
  list.querySelector("[tabindex='0']")?.setAttribute("tabindex", "-1");
  button?.setAttribute("tabindex", "0");
}

// item adds a button to a list, and returns it with the words that find it.
function item(list, card, ...children) {
  const button = list.appendChild(opener(card, ...children));
  button.tabIndex = -1;
  const points = card.passages.filter(p => p.title !== "History").flatMap(p => p.points.flatMap(({reason, message}) => [reason, message]));
  return {button, card, words: [card.name, card.facts, ...points, ...labelsOf(card), card.others?.join(" ")].join(" ").toLowerCase()};
}

// Bars without names say most in order: by verdict, and the fullest first.
const crowded = (data.shelves ?? []).reduce((sum, shelf) => sum + (shelf.nodes?.length ?? 0), 0) > roomy;
const rank = card => Object.keys(tones).indexOf(card.tone);
const arrange = cards => crowded ? cards.sort((a, b) => rank(a) - rank(b) || (b.fill ?? 0) - (a.fill ?? 0)) : cards;
const hostOf = name => /^[\d.]+$/.test(name) ? name : name.split(".")[0];

const shelves = (data.shelves ?? []).map(({group, nodes}) => {
  const list = rove(make("div", "nodes"));
  const head = make("div", "head", make("h3", "", group ? opener(group, group.name) : "In no group"),
    group && group.tone !== "used" && make("code", group.tone, group.tone === "blocked" ? lead(group).reason : group.headline),
    group && make("p", "facts", group.facts));
  const items = arrange(nodes ?? []).map(card => {
    const fill = Math.round(100 * (card.fill ?? 0));
    const entry = item(list, card, make("span", "", hostOf(card.name)), make("code", "", lead(card).reason), make("small", "", fill + "%"));
    entry.button.style.setProperty("--fill", Math.min(fill, 100) + "%");
    entry.button.title = entry.button.ariaLabel = `${card.name} ${card.headline}: ${lead(card).reason}, ${fill}% requested`;
    return entry;
  });
  return {element: make("div", "shelf", head, list), list, items, name: (group?.name ?? "").toLowerCase()};
});
const nodes = shelves.flatMap(shelf => shelf.items);

const pods = data.pending.map(card => item(byID("pending"), card, make("code", "", lead(card).reason),
  card.name + (card.others ? ` and ${number(card.others.length)} like it` : ""), make("small", "", lead(card).message)));
const noPods = rove(byID("pending")).appendChild(make("p", "facts", pods.length ? "None matches." : "None."));

let onlyTone = "";

function filter() {
  const terms = byID("search").value.toLowerCase().split(/\s+/).filter(Boolean);
  const matches = words => terms.every(term => words.includes(term));
  const sift = (list, items, tone) => {
    const shown = items.filter(i => !(i.button.hidden = !(matches(i.words) && (!tone || i.card.tone === tone))));
    setStop(list, shown[0]?.button);
    return shown.length;
  };
  let found = 0;
  for (const shelf of shelves) {
    const shown = sift(shelf.list, shelf.items, onlyTone);
    shelf.element.hidden = !shown && !(matches(shelf.name) && !onlyTone);
    found += shown;
  }
  byID("shelves").classList.toggle("dense", found > roomy);
  byID("found").textContent = found < nodes.length ? `${number(found)} of ${number(nodes.length)}` : "";
  noPods.hidden = sift(byID("pending"), pods) > 0;
}

// chip adds a button to a row of which at most one is pressed. choose says whether this one now is.
function chip(row, className, label, choose) {
  const button = row.appendChild(make("button", className, label));
  button.ariaPressed = false;
  button.addEventListener("click", () => {
    const pressed = choose();
    for (const other of row.children) other.ariaPressed = pressed && other === button;
  });
  return button;
}

for (const [tone, label] of Object.entries(tones)) {
  const count = nodes.filter(n => n.card.tone === tone).length;
  if (!count) continue;
  chip(byID("tones"), tone, `${label} ${number(count)}`, () => {
    onlyTone = onlyTone === tone ? "" : tone;
    filter();
    return onlyTone === tone;
  });
}

byID("time").textContent = "as of " + stamp(data.time);
for (const alert of data.alerts ?? []) byID("alerts").append(make("p", "", alert));
for (const {label, value, note, caveat} of data.figures) {
  byID("figures").append(make("div", "", make("dt", "", label),
    make("dd", "", make("b", "", value), caveat && make("small", "caveat", caveat), make("small", "", note))));
}
const blockers = rove(byID("blockers").querySelector(".rows"));
for (const {label, value, note} of data.blockers ?? []) {
  const button = blockers.appendChild(make("button", "blocked", make("code", "", label), make("small", "", note), make("b", "", value)));
  button.tabIndex = blockers.children.length > 1 ? -1 : 0;
  button.addEventListener("click", () => {
    byID("search").value = byID("search").value === label ? "" : label;
    if ((onlyTone === "blocked") !== Boolean(byID("search").value)) byID("tones").querySelector(".blocked").click();
    filter();
    if (byID("search").value) nodes.find(n => !n.button.hidden)?.button.click();
  });
  byID("blockers").hidden = false;
}
for (const warning of data.warnings ?? []) {
  byID("warnings").append(make("p", "", warning));
  byID("warnings").hidden = false;
}
filter();
for (const shelf of shelves) byID("shelves").append(shelf.element);

byID("search").addEventListener("input", filter);
byID("search").addEventListener("keydown", event => {
  const shown = event.key === "Enter" ? [...nodes, ...pods].filter(i => !i.button.hidden) : [];
  // A name is also found in the messages of the nodes that would send it pods.
  const asked = byID("search").value.trim().toLowerCase();
  const first = shown.find(i => hostOf(i.card.name) === asked) ?? shown.find(i => i.card.name.includes(asked)) ?? shown[0];
  if (!first) return;
  event.preventDefault();
  first.button.focus();
  first.button.click();
});
document.addEventListener("keydown", event => {
  if (event.key !== "/" || event.ctrlKey || event.metaKey || event.target === byID("search")) return;
  event.preventDefault();
  byID("search").select();
  byID("search").focus();
});
