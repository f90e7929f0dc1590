
// The page itself. Every control changes the view, and render makes the page agree with that.
const tones = {used: "In use", blocked: "Blocked", deferred: "Left for later", waiting: "Unneeded", going: "Goes", unmanaged: "In no group"};
// Beyond this many nodes, each is a bar without its name.
const roomy = 60;
const main = document.querySelector("main"), search = byID("search"), narrow = matchMedia("(max-width: 60rem)");

// Bars without names say most in order: by verdict, and the fullest first.
const rank = card => Object.keys(tones).indexOf(card.tone);
const arrange = cards => nodes.length > roomy ? cards.toSorted((a, b) => rank(a) - rank(b) || (b.fill ?? 0) - (a.fill ?? 0)) : cards;
const hostOf = name => /^[\d.]+$/.test(name) ? name : name.split(".")[0];

function tileOf(card) {
  const {reason} = lead(card);
  const button = opener(idOf(card), card.tone, make("span", "", hostOf(card.name), card.note && make("i", card.note.tone, card.note.text)),
    make("code", "", reason), make("small", "", card.percent));
  button.style.setProperty("--fill", Math.min(100 * (card.fill ?? 0), 100) + "%");
  button.title = button.ariaLabel = `${card.name} ${card.headline}: ${reason}, ${card.percent} requested` + (card.note ? `, ${card.note.text}` : "");
  return {button, card, reason};
}

const racks = shelves.map(({group, nodes}) => {
  const list = rove(make("div", "nodes")), tiles = arrange(nodes ?? []).map(tileOf);
  const name = group ? Object.assign(opener(idOf(group), group.tone, group.name), {tabIndex: 0}) : "In no group";
  const head = make("div", "head", make("h3", "", name),
    group && group.tone !== "used" && make("code", group.tone, group.tone === "blocked" ? lead(group).reason : group.headline),
    group && make("p", "facts", group.facts));
  for (const {button} of tiles) list.append(button);
  return {element: make("div", "shelf", head, list), list, tiles, name: (group?.name ?? "").toLowerCase()};
});

// listings are the sections of rows that a search narrows. A row has the ID of what it explains, and may have a card.
const listings = [];

function addListing({id, title, note, noun, rows}) {
  if (!rows.length) return;
  const list = rove(make("div", "rows")), section = make("section", "", make("div", "head", make("h2", "", title), note && make("small", "", note)), list);
  if (id) list.id = id;
  listings.push({section, list, noun, rows, shown: []});
  return main.appendChild(section);
}

const rowOf = row => opener(row.id, row.tone, row.reason && make("code", "", row.reason), row.title, row.message && make("small", "", row.message));
const cardRow = (card, title) => ({...lead(card), id: idOf(card), card, name: card.name, tone: card.tone, title});

function addFigures(list, figures) {
  for (const {label, value, note, caveat, recorded} of figures) {
    const figure = make("b", "", value);
    figure.style.setProperty("--length", value.length);
    list.append(make("div", "", make("dt", "", label), make("dd", "", figure, caveat && make("small", "caveat", caveat), make("small", "", note),
      recorded && make("small", "caveat", "recorded: " + recorded))));
  }
}

function tableOf({title, rows}) {
  const breakable = cell => cell.split(/(?<=[/,=])/).flatMap((part, i) => i ? [make("wbr"), part] : part);
  const table = make("table", "", ...rows.map((cells, row) => make("tr", "", ...cells.map((cell, column) => make(row && column ? "td" : "th", "", ...breakable(cell))))));
  return make("section", "summary", make("h2", "", title), make("div", "scrolls", table));
}

byID("time").textContent = data.run ? "" : "as of " + stamp(data.time);
for (const alert of data.alerts ?? []) byID("alerts").append(make("p", "", alert));
addFigures(byID("figures"), data.figures);
const chart = data.samples?.length ? newChart() : null;
const decisionSection = addListing({id: "decisions", title: "Decisions", note: `${number(decisions.length)}; n and p step through them`, noun: "decision",
  rows: (data.run ? decisions : decisions.toReversed()).map(d => ({id: momentID(d.at), tone: look(d)[0], reason: stamp(d.at).slice(5, 19), title: d.title, message: d.detail}))});
if (data.run) {
  const [title, description] = byID("run").children;
  [title.textContent, description.textContent] = [data.run.title, data.run.description];
  addFigures(byID("totals"), data.run.figures);
  byID("present").firstChild.textContent = "The fleet at the end, as of " + stamp(data.time);
  byID("run").hidden = byID("present").firstChild.hidden = false;
  const tables = data.run.tables.map(tableOf);
  if (data.run.notModelled) tables[0].append(make("div", "limits", make("h3", "", "Not modelled"), ...data.run.notModelled.map(limit => make("p", "", limit))));
  byID("present").before(...tables, decisionSection ?? "");
} else {
  byID("timeline").before(byID("present"));
}
addListing({id: "pending", title: "Pending pods", noun: "pending pod",
  rows: data.pending.map(card => cardRow(card, card.name + (card.sets.length > 1 ? ` and ${number(card.sets.length - 1)} like it` : "")))});
for (const {title, note, rows} of data.sections) addListing({title, note, rows: rows.map(row => ({...row, id: idOf(row), name: ""}))});
for (const [id, title, noun, isQuota] of [["demands", "Room asked for", "demand", false], ["quotas", "Capacity quotas", "quota", true]]) {
  addListing({id, title, noun, rows: demands.filter(card => (card.kind === "capacityquota") === isQuota).map(card => {
    const row = cardRow(card, `${idOf(card)} ${card.headline}`);
    return {...row, message: [row.message, card.facts].filter(Boolean).join(" · ")};
  })});
}
for (const {Title, Points} of data.advice ?? []) {
  main.append(make("section", "summary blocked", make("h2", "", Title),
    ...batches(Points ?? [], p => pointOf({reason: p.Reason, about: p.About, message: p.Message, fix: p.Fix}))));
}
if (!data.run && decisionSection) main.append(decisionSection); // after what is still to be done
addListing({id: "workloads", title: "Workloads", noun: "workload", rows: [...workloads.values()].sort((a, b) => a.name < b.name ? -1 : 1)
  .map(w => ({id: idOf(w), name: w.name, tone: "used", reason: w.kind, title: w.name, message: sizeOf(w)}))});
if (data.warnings?.length) {
  main.appendChild(make("section", "summary", make("h2", "", "Warnings"), ...batches(data.warnings, warning => make("p", "", warning)))).id = "warnings";
}

// The nodes have one filter at a time besides the search, and it is always shown as a pressed chip.
const toneChips = Object.entries(tones).flatMap(([tone, label]) => {
  const count = nodes.filter(card => card.tone === tone).length;
  return count ? {tone, button: chip(byID("tones"), tone, `${label} ${number(count)}`, () => go({only: view.only === tone ? "" : tone, blocker: ""}))} : [];
});
const filterChip = chip(byID("tones"), "filter", "", () => {
  go({only: "", blocker: ""});
  toneChips[0]?.button.focus();
});
filterChip.ariaPressed = true;

const blockerList = rove(byID("blockers").querySelector(".rows"));
const blockerRows = (data.blockers ?? []).map(({label, value, note}) => {
  const button = chip(blockerList, "blocked", "", () => {
    if (view.blocker === label) return go({blocker: ""});
    go({blocker: label, only: "", q: "", show: idOf(nodes.find(card => card.tone === "blocked" && lead(card).reason === label))});
    byID("fleet").scrollIntoView({block: narrow.matches ? "start" : "nearest"});
  });
  button.append(make("code", "", label), make("small", "", note), make("b", "", value));
  button.tabIndex = blockerList.children.length > 1 ? -1 : 0;
  byID("blockers").hidden = false;
  return {label, button};
});

// With no room beside the nodes, the blockers go before them.
const placeBlockers = () => narrow.matches ? byID("fleet").before(byID("blockers")) : byID("side").append(byID("blockers"));
narrow.addEventListener("change", placeBlockers);
placeBlockers();

// filterNodes returns how many it shows.
function filterNodes(terms, matches) {
  const filtered = Boolean(view.only || view.blocker);
  const wanted = ({card, reason}) => (!view.only || card.tone === view.only) && (!view.blocker || card.tone === "blocked" && reason === view.blocker);
  let found = 0;
  for (const rack of racks) {
    const shown = rack.tiles.filter(tile => !(tile.button.hidden = !(wanted(tile) && matches(tile.card))));
    setStop(rack.list, shown[0]?.button);
    rack.element.hidden = !shown.length && (filtered || !terms.every(term => rack.name.includes(term)));
    found += shown.length;
  }
  byID("fleet").hidden = terms.length > 0 && !filtered && racks.every(rack => rack.element.hidden);
  byID("shelves").classList.toggle("dense", found > roomy);
  byID("found").textContent = found < nodes.length ? `${number(found)} of ${number(nodes.length)}` : "";
  for (const {tone, button} of toneChips) button.ariaPressed = tone === view.only;
  for (const {label, button} of blockerRows) button.ariaPressed = label === view.blocker;
  // An address may name a verdict that no node has any longer.
  filterChip.hidden = !view.blocker && (!view.only || toneChips.some(({tone}) => tone === view.only));
  filterChip.textContent = `${view.blocker || view.only} ×`;
  return found;
}

function filter() {
  const terms = view.q.toLowerCase().split(/\s+/).filter(Boolean), finders = terms.map(finder);
  const matches = card => finders.every(has => has(card));
  const hasTerms = row => terms.every(term => (row.words ??= [row.id, row.reason, row.title, row.message].join(" ").toLowerCase()).includes(term));
  const counts = [[filterNodes(terms, matches), "node"]];
  for (const listing of listings) {
    listing.shown = listing.rows.filter(row => row.card ? matches(row.card) : hasTerms(row));
    listing.list.replaceChildren(...batches(listing.shown, rowOf));
    setStop(listing.list, listing.list.firstChild);
    listing.section.hidden = !listing.shown.length;
    listing.list.scrollTop = 0;
    if (listing.noun) counts.push([listing.noun === "pending pod" ? listing.shown.reduce((n, row) => n + row.card.sets.length, 0) : listing.shown.length, listing.noun]);
  }
  const found = counts.filter(([n]) => n).map(([n, noun]) => plural(n, noun)).join(", ");
  const nothing = byID("fleet").hidden && listings.every(listing => listing.section.hidden);
  byID("matches").textContent = !terms.length ? "" : nothing ? "Nothing matches." : found && `Found ${found}.`;
  document.body.classList.toggle("searching", terms.length > 0);
  if (search.value !== view.q) search.value = view.q;
}

let rendered = {};

function render() {
  readAddress();
  const changed = (...keys) => keys.some(key => view[key] !== rendered[key]);
  if (changed("q", "only", "blocker")) filter();
  if (changed("show")) renderDetail();
  chart?.update();
  for (const old of main.querySelectorAll("[aria-current]")) old.removeAttribute("aria-current");
  const current = main.querySelectorAll(`button[data-show="${CSS.escape(view.show)}"]`);
  for (const button of current) button.ariaCurrent = true;
  // The list follows the steps, and the page stays where it is.
  const list = byID("decisions");
  if (list?.contains(current[0]) && !list.contains(document.activeElement)) {
    list.scrollTop += current[0].getBoundingClientRect().top - list.getBoundingClientRect().top - 4;
  }
  rendered = {...view};
}

// bestMatch is what Enter in the search explains. A name is also found in what is said of others, so names go first.
function bestMatch() {
  const asked = view.q.trim().toLowerCase();
  const tiles = racks.flatMap(rack => rack.tiles).filter(tile => !tile.button.hidden).map(({card}) => ({id: idOf(card), name: card.name}));
  const groups = shelves.flatMap(({group}) => group ? {id: idOf(group), name: group.name} : []);
  const found = [...tiles, ...listings.flatMap(listing => listing.shown)], all = [...found, ...groups];
  const pod = findPod(asked.replace(/^pod\//, ""));
  return pod ? "pod/" + pod.key : (all.find(({id, name = ""}) => [id, name, hostOf(name), name.split("/").at(-1)].some(n => n.toLowerCase() === asked)) ??
    all.find(({name}) => name?.toLowerCase().includes(asked)) ?? found[0])?.id;
}

document.addEventListener("click", event => {
  const chosen = event.target.closest("[data-show]");
  if (!chosen || chosen.href && (event.ctrlKey || event.metaKey || event.shiftKey)) return;
  event.preventDefault();
  go({show: chosen.dataset.show});
  if (narrow.matches && main.contains(chosen)) chosen.scrollIntoView({block: "nearest"});
});
// On a phone the explanation would cover what is found.
search.addEventListener("input", () => go({q: search.value, blocker: "", show: narrow.matches ? "" : view.show}, Boolean(view.q)));
search.addEventListener("keydown", event => {
  const id = event.key === "Enter" && view.q.trim() && bestMatch();
  if (!id) return;
  event.preventDefault();
  go({show: id});
  ([...main.querySelectorAll("[aria-current]")].find(button => button.offsetParent) ?? detail).focus();
});
document.addEventListener("keydown", event => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target === search) return;
  const act = {
    "/": () => { search.focus(); search.select(); },
    Escape: () => view.show ? close() : go({q: "", only: "", blocker: ""}),
    e: () => detail.focus(), n: () => step(true), p: () => step(false),
  }[event.key];
  if (!act) return;
  event.preventDefault();
  act();
});
addEventListener("popstate", render);

for (const rack of racks) byID("shelves").append(rack.element);
render();
main.removeAttribute("aria-busy");
