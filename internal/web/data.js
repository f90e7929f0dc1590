// The page's data, which is an explain.Overview. explain.Shared says how its cards refer to what they have in common.
const byID = id => document.getElementById(id);

// inflate reads JSON that is gzipped and in base64, as a large page has it.
function inflate(packed) {
  const binary = atob(packed), bytes = new Uint8Array(binary.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = binary.charCodeAt(i);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

const stored = JSON.parse(byID("data").textContent);
const data = typeof stored === "string" ? await inflate(stored) : stored;
const {texts, causes, podSets} = data.shared;

const messageOf = cause => cause.message.map(piece => typeof piece === "number" ? texts[piece] : piece).join("");
const labelsOf = card => (card.labels ?? []).map(i => texts[i]);

// somePoint visits a passage's points, as positions in texts and causes, until the visit returns true.
function somePoint({points}, visit) {
  for (let i = 0, about = 0, cause = 0; i < points.length; i += 2) {
    about += points[i];
    cause += points[i + 1];
    if (visit(about, cause)) return true;
  }
  return false;
}

function pointsOf(passage) {
  const points = [];
  somePoint(passage, (about, i) => {
    points.push({about: texts[about], reason: causes[i].reason, message: messageOf(causes[i]), fix: texts[causes[i].fix ?? 0]});
  });
  return points;
}

const lead = card => pointsOf(card.passages[0])[0];
const passagesOf = card => card.passages.map(passage => ({title: passage.title, points: pointsOf(passage)}));

const podsOf = card => (card.sets ?? []).map((at, i) => ({key: texts[podSets[at].prefix] + card.suffixes[i], set: podSets[at], card}));

// A subject's ID is KIND/NAME, as bellows explain takes it.
const idOf = ({kind, name}) => `${kind.toLowerCase()}/${name}`;
const shelves = data.shelves ?? [];
const nodes = shelves.flatMap(shelf => shelf.nodes ?? []), demands = data.demands ?? [];
const cards = new Map([...nodes, ...shelves.flatMap(shelf => shelf.group ?? []), ...data.pending, ...demands].map(card => [idOf(card), card]));

// A workload has its pods counted, and the cards that list them.
const workloads = new Map();
for (const set of podSets ?? []) {
  if (!set.kind) continue;
  if (!workloads.has(idOf(set))) workloads.set(idOf(set), {kind: set.kind, name: set.name, pods: 0, pending: 0, cards: new Set()});
  set.workload = workloads.get(idOf(set));
}
for (const card of [...data.pending, ...nodes]) {
  for (const {workload} of (card.sets ?? []).map(at => podSets[at])) {
    if (!workload) continue;
    workload.pods++;
    workload.cards.add(card);
    if (card.kind === "pod") workload.pending++;
  }
}

// A moment is the decisions of one second, which is as fine as the journal's times are.
const decisions = [...(data.run?.notes ?? []).map(note => ({time: note.time, action: "note", title: note.text})), ...data.decisions ?? []]
  .map(d => ({...d, at: Math.floor(Date.parse(d.time) / 1000) * 1000})).sort((a, b) => a.at - b.at);
const moments = [...new Set(decisions.map(d => d.at))];
const momentID = at => `decision/${new Date(at).toISOString().slice(0, 19)}Z`;
const momentOf = id => id.startsWith("decision/") ? Date.parse(id.slice("decision/".length)) : NaN;

// look returns a decision's colour, its sign on the chart, and the height of that.
const look = d => d.failed || d.action === "roll-back" ? ["stuck", "●", 30] :
  {"scale-up": ["grow", "▲", 10], remove: ["going", "▼", 20]}[d.action] ?? ["ignored", "·", 30];

let causeWords;

// finder returns a test of whether a card has a term, in lower case. Each cause is searched once, however many share it.
function finder(term) {
  causeWords ??= (causes ?? []).map(cause => `${cause.reason ?? ""} ${messageOf(cause)}`.toLowerCase());
  const found = causeWords.map(words => words.includes(term));
  return card => {
    card.words ??= [idOf(card), card.facts, card.note?.text, ...labelsOf(card), ...podsOf(card).map(pod => pod.key)].join(" ").toLowerCase();
    return card.words.includes(term) || card.passages.some(p => p.title !== "History" && somePoint(p, (_, i) => found[i]));
  };
}
