
// The explanation of one subject: a card, a running pod, a workload, or the decisions of one moment.
const detail = byID("detail"), hints = [...detail.children];

// named links the names of nodes and groups in a text. A name that could be a plain word is left alone.
const named = (text = "") => text.split(/([^\s,;:()]+)/).map(word => {
  const kind = /[\d/-]/.test(word) && /\D/.test(word) && ["node", "group"].find(kind => cards.has(`${kind}/${word}`));
  return kind && view.show !== `${kind}/${word}` ? link(`${kind}/${word}`, word) : word;
});

// subjectOf also links a workload, which the advice writes as "Deployment shop/web".
function subjectOf(text) {
  const [kind, name] = text.split(" "), id = idOf({kind, name});
  return workloads.has(id) ? [link(id, text)] : named(text);
}

const pointOf = p => make("div", "point", p.reason && make("code", "", p.reason), p.about && make("b", "", ...subjectOf(p.about)),
  make("p", "", ...named(p.message)), p.fix && make("p", "fix", p.fix));
const part = (title, items, render) => items.length ? [make("h3", "", title), ...batches(items, render)] : [];
const heading = (name, headline, facts) => [make("h2", "", name + " ", make("span", "", headline)), make("p", "facts", ...named(facts))];
const requestsOf = pod => texts[pod.set.requests] || "no requests";
const podLine = (pod, ...facts) => make("div", "pod", link("pod/" + pod.key, pod.key), make("small", "", ...facts));

// whereIs says what holds a pod: its node, or its verdict while it is pending.
const whereIs = ({card}) => card.kind === "pod" ? ["pending, ", `${card.headline} (${lead(card).reason})`] :
  ["on ", link(idOf(card), card.name), `, which ${card.headline} (${lead(card).reason})`];

const sizeOf = w => plural(w.pods, "pod") + (w.pending ? `, ${number(w.pending)} pending` : "") +
  (w.pods > w.pending ? `, on ${plural([...w.cards].filter(card => card.kind === "node").length, "node")}` : "");
const ownerOf = ({set}) => set.kind && make("p", "facts", "of ", link(idOf(set), `${set.kind} ${set.name}`));

// explainCard is also for a pending pod that shares its card with others.
function explainCard(card, pod = card.kind === "pod" && podsOf(card)[0]) {
  const isDaemon = p => p.set.kind === "DaemonSet";
  const pods = podsOf(card).filter(p => p.key !== pod.key).sort((a, b) => isDaemon(a) - isDaemon(b) || (a.key < b.key ? -1 : 1));
  return [card.tone, ...heading(pod ? "pod/" + pod.key : idOf(card), card.headline, card.facts), pod && ownerOf(pod),
    ...passagesOf(card).flatMap(({title, points}) => part(title, points, pointOf)),
    ...part(pod ? "Pods like it" : plural(pods.length, "pod"), pods, p => podLine(p, requestsOf(p), isDaemon(p) && " · DaemonSet")),
    ...part("Labels", labelsOf(card), label => make("p", "label", label))];
}

// explainPod picks from the node's explanation what names the pod.
function explainPod(pod) {
  const names = p => `${p.about} ${p.message}`.split(/[\s,;:()]+/).includes(pod.key);
  const own = passagesOf(pod.card).map(({title, points}) => ({title, points: points.filter((p, i) => names(p) || title === "Why" && !i)}));
  return [pod.card.tone, ...heading("pod/" + pod.key, "", requestsOf(pod)), ownerOf(pod), make("p", "facts", ...whereIs(pod)),
    ...own.flatMap(({title, points}) => part(title === "Why" ? `Why its node ${pod.card.headline}` : title, points, pointOf))];
}

function explainWorkload(w) {
  const pods = [...w.cards].flatMap(podsOf).filter(pod => pod.set.workload === w);
  return ["used", ...heading(idOf(w), "", sizeOf(w)), ...part("Pods", pods, pod => podLine(pod, ...whereIs(pod), " · " + requestsOf(pod)))];
}

function explainMoment(at) {
  const here = decisions.filter(d => d.at === at), first = decisions.indexOf(here[0]) + 1;
  const place = here.length > 1 ? `Decisions ${number(first)} to ${number(first + here.length - 1)}` : `Decision ${number(first)}`;
  return [look(here[0])[0], ...heading(stamp(at), "", `${place} of ${number(decisions.length)}`),
    ...batches(here, d => pointOf({about: d.title, message: d.detail, fix: d.fix}))];
}

// explainGone has what was decided of a node or a group that is no longer there.
function explainGone(id) {
  const past = decisions.filter(d => id === `node/${d.node}` || id === `group/${d.group}`);
  return ["ignored", ...heading(id, "", "This page has nothing of that name. It may have gone since the link was made."),
    ...part("History", past, d => pointOf({about: `${stamp(d.at)} ${d.title}`, message: d.detail, fix: d.fix}))];
}

function findPod(key) {
  for (const card of [...data.pending, ...nodes]) {
    const at = card.suffixes?.findIndex((suffix, i) => key.endsWith(suffix) && texts[podSets[card.sets[i]].prefix] + suffix === key);
    if (at >= 0) return podsOf(card)[at];
  }
}

// explanationOf returns a tone, and then elements.
function explanationOf(id) {
  if (cards.has(id)) return explainCard(cards.get(id));
  if (workloads.has(id)) return explainWorkload(workloads.get(id));
  if (moments.includes(momentOf(id))) return explainMoment(momentOf(id));
  const pod = id.startsWith("pod/") && findPod(id.slice("pod/".length));
  if (!pod) return explainGone(id);
  return pod.card.kind === "pod" ? explainCard(pod.card, pod) : explainPod(pod);
}

// neighbour is the moment after or before the one that is shown or, if none is, the first or the last.
function neighbour(forward) {
  const at = momentOf(view.show);
  return forward ? moments.find(m => !(m <= at)) : moments.findLast(m => !(m >= at));
}

function step(forward) {
  if (neighbour(forward) !== undefined) go({show: momentID(neighbour(forward))}, !isNaN(momentOf(view.show)));
}

// cameFrom is what had the focus outside the explanation, and gets it back.
let cameFrom;
document.addEventListener("focusin", event => { if (!detail.contains(event.target)) cameFrom = event.target; });

function close() {
  const inside = detail.contains(document.activeElement);
  go({show: ""});
  if (inside) cameFrom?.focus({preventScroll: true});
}

// The tools stay in place while the explanation changes, and so keep the focus.
const tools = make("div", "tools"), explanation = make("div");
const steppers = [["Earlier", "p"], ["Later", "n"]].map(([label, key], forward) =>
  Object.assign(chip(tools, "", label, () => step(forward)), {title: `${label} decision (${key})`}));
chip(tools, "close", "Close", close).title = "Close (Esc)";
detail.replaceChildren(tools, explanation);

function renderDetail() {
  const [tone, ...elements] = view.show ? explanationOf(view.show) : ["", ...hints];
  if (explanation.contains(document.activeElement)) detail.focus({preventScroll: true});
  explanation.replaceChildren(...elements.filter(Boolean));
  detail.className = tone;
  detail.classList.toggle("moment", !isNaN(momentOf(view.show)));
  tools.hidden = !view.show;
  steppers.forEach((button, forward) => {
    button.hidden = isNaN(momentOf(view.show));
    button.ariaDisabled = neighbour(forward) === undefined;
  });
  document.documentElement.classList.toggle("open", Boolean(view.show));
  detail.scrollTop = 0;
}
