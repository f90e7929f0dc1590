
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

// batches returns the elements for the first items of a list, and a button that puts the next ones in its own place.
function batches(items, render) {
  const elements = items.slice(0, listed).map(render);
  if (items.length <= listed) return elements;
  const more = make("button", "more", `and ${number(items.length - listed)} more`);
  more.addEventListener("click", () => {
    const next = batches(items.slice(listed), render);
    more.replaceWith(...next);
    (next.at(-1).matches(".more") ? next.at(-1) : byID("detail")).focus({preventScroll: true});
  });
  return [...elements, more];
}

function show(tone, title, facts, passages) {
  const detail = byID("detail");
  detail.className = tone;
  detail.replaceChildren(title, make("p", "facts", facts));
  for (const {title, points} of passages.filter(p => p.points.length)) {
    detail.append(make("h3", "", title), ...batches(points, p => make("div", "point",
      p.reason && make("code", "", p.reason), p.about && make("b", "", p.about), make("p", "", p.message), p.fix && make("p", "fix", p.fix))));
  }
  detail.scrollTop = 0;
  document.querySelector("[aria-current]")?.removeAttribute("aria-current");
}

// opener returns a button that explains a card.
function opener(card, ...children) {
  const button = make("button", card.tone, ...children);
  button.addEventListener("click", () => {
    show(card.tone, make("h2", "", `${card.kind}/${card.name} `, make("span", "", card.headline)), card.facts, passagesOf(card));
    for (const [title, lines] of [["Pods like it", card.others ?? []], ["Labels", labelsOf(card)]]) {
      if (lines.length) byID("detail").append(make("h3", "", title), make("div", "labels", ...batches(lines, line => make("p", "", line))));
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

// item adds a button to a list, and returns it with its card.
function item(list, card, ...children) {
  const button = list.appendChild(opener(card, ...children));
  button.tabIndex = -1;
  return {button, card};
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

const demands = (data.demands ?? []).map(card => item(byID("demands"), card, make("code", "", lead(card).reason),
  `${card.kind}/${card.name}`, make("small", "", lead(card).message)));
rove(byID("demands"));

let onlyTone = "";

function filter() {
  const terms = byID("search").value.toLowerCase().split(/\s+/).filter(Boolean);
  const finders = terms.map(finder);
  const sift = (list, items, tone) => {
    const shown = items.filter(i => !(i.button.hidden = !(finders.every(has => has(i.card)) && (!tone || i.card.tone === tone))));
    setStop(list, shown[0]?.button);
    return shown.length;
  };
  let found = 0;
  for (const shelf of shelves) {
    const shown = sift(shelf.list, shelf.items, onlyTone);
    shelf.element.hidden = !shown && !(terms.every(term => shelf.name.includes(term)) && !onlyTone);
    found += shown;
  }
  byID("shelves").classList.toggle("dense", found > roomy);
  byID("found").textContent = found < nodes.length ? `${number(found)} of ${number(nodes.length)}` : "";
  noPods.hidden = sift(byID("pending"), pods) > 0;
  byID("demands").parentElement.hidden = !sift(byID("demands"), demands);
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
document.querySelector("main").removeAttribute("aria-busy");

byID("search").addEventListener("input", filter);
byID("search").addEventListener("keydown", event => {
  const shown = event.key === "Enter" ? [...nodes, ...pods, ...demands].filter(i => !i.button.hidden) : [];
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
