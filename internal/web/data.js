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
const {texts, causes} = data.shared;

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

let causeWords;

// finder returns a test of whether a card has a term, in lower case. Each cause is searched once, however many share it.
function finder(term) {
  causeWords ??= (causes ?? []).map(cause => `${cause.reason ?? ""} ${messageOf(cause)}`.toLowerCase());
  const found = causeWords.map(words => words.includes(term));
  return card => {
    card.words ??= [card.name, card.facts, ...labelsOf(card), card.others?.join(" ")].join(" ").toLowerCase();
    return card.words.includes(term) || card.passages.some(p => p.title !== "History" && somePoint(p, (_, i) => found[i]));
  };
}
