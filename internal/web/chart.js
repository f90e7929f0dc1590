
// The chart of demand against capacity. Decisions that fall within one slot of its width share a mark.
if (data.samples?.length) {
  const chart = byID("chart"), height = 200, left = 44, right = 8, ceiling = 34, floor = height - 20, slotWidth = 9;
  const samples = data.samples.map((s, i) => ({
    ...s, at: Date.parse(s.time), recordedCPU: data.recorded?.[i].capacityCPU ?? 0, recordedMemory: data.recorded?.[i].capacityMemory ?? 0,
  }));
  const start = samples[0].at, end = Math.max(samples.at(-1).at, start + 60e3);
  // The journal's times are whole seconds.
  const decisions = (data.decisions ?? []).map(d => ({...d, at: Date.parse(d.time)})).filter(d => d.at > start - 1000);
  const resources = [{label: "CPU", key: "CPU", unit: "cores", scale: 1}, {label: "Memory", key: "Memory", unit: "GiB", scale: 2 ** 30}];
  let resource, width, slots, cursor, slot = 0;

  const amount = (sample, kind) => sample[kind + resource.key] / resource.scale;
  const x = at => left + (at - start) / (end - start) * (width - left - right);
  const slotAt = position => Math.max(0, Math.min(slots - 1, Math.floor((position - left) / (width - left - right) * slots)));
  const timeOf = i => start + (i + 0.5) / slots * (end - start);
  const decisionsIn = i => decisions.filter(d => slotAt(x(d.at)) === i);

  const shape = (tag, attributes, text = "") => {
    const element = chart.appendChild(document.createElementNS(chart.namespaceURI, tag));
    for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
    element.textContent = text;
    return element;
  };

  // drawAxes returns the scale of the upright one.
  const drawAxes = () => {
    const most = Math.max(1, ...samples.map(s => Math.max(amount(s, "demand"), amount(s, "capacity"), amount(s, "recorded"))));
    const power = 10 ** Math.floor(Math.log10(most / 6)), step = power * [1, 2, 5, 10].find(m => m * power >= most / 6);
    const y = value => floor - value / most * (floor - ceiling);
    for (let value = 0; value <= most; value += step) {
      shape("line", {x1: left, x2: width - right, y1: y(value), y2: y(value)});
      shape("text", {x: left - 6, y: y(value) + 4, "text-anchor": "end"}, number(value));
    }
    shape("text", {x: left - 6, y: 14, "text-anchor": "end"}, resource.unit);
    const day = 1440, wanted = (end - start) / 60e3 / (width / 90);
    const minutes = [1, 2, 5, 15, 30, 60, 120, 180, 360, 720].find(m => m >= wanted) ?? Math.ceil(wanted / day) * day, gap = minutes * 60e3;
    for (let at = Math.ceil(start / gap) * gap; x(at) < width - 20; at += gap) {
      shape("text", {x: x(at), y: height - 4, "text-anchor": "middle"}, at % (day * 60e3) ? stamp(at).slice(11, 16) : stamp(at).slice(5, 10));
    }
    return y;
  };

  const draw = () => {
    chart.replaceChildren();
    width = chart.clientWidth;
    slots = Math.max(1, Math.floor((width - left - right) / slotWidth));
    const y = drawAxes();
    for (const kind of ["capacity", "demand", ...data.recorded ? ["recorded"] : []]) {
      const steps = `M${left} ${y(amount(samples[0], kind))}` + samples.map(s => `H${x(s.at).toFixed(1)}V${y(amount(s, kind)).toFixed(1)}`).join("") + `H${x(end)}`;
      if (kind !== "recorded") shape("path", {class: kind + " area", d: `${steps}V${floor}H${left}Z`});
      shape("path", {class: kind, d: steps});
    }
    const drawn = new Set();
    for (const d of decisions) {
      const [tone, sign, row] = d.failed || d.action === "roll-back" ? ["stuck", "●", 30] :
        {"scale-up": ["grow", "▲", 10], remove: ["going", "▼", 20]}[d.action] ?? ["ignored", "·", 30];
      const i = slotAt(x(d.at));
      if (!drawn.has(tone + i)) shape("text", {class: tone, x: x(timeOf(i)), y: row, "text-anchor": "middle"}, sign);
      drawn.add(tone + i);
    }
    cursor = shape("line", {class: "cursor", y1: ceiling, y2: floor, visibility: "hidden"});
  };

  const point = i => {
    slot = Math.max(0, Math.min(slots - 1, i));
    const at = timeOf(slot), s = samples.findLast(s => s.at <= at), here = decisionsIn(slot);
    for (const [name, value] of [["x1", x(at)], ["x2", x(at)], ["visibility", "visible"]]) cursor.setAttribute(name, value);
    byID("readout").textContent = `${stamp(s.at)}: ${number(amount(s, "demand"))} of ${number(amount(s, "capacity"))} ${resource.unit}, ` +
      (data.recorded ? `recorded ${number(amount(s, "recorded"))}, ` : "") +
      `nodes ${number(s.nodes)}, pending ${number(s.pending)}` + (here.length ? ` · ${here[0].title}` : "") + (here.length > 1 ? ` and ${here.length - 1} more` : "");
  };

  const list = () => {
    const here = decisionsIn(slot);
    show("used", make("h2", "", "Around " + stamp(timeOf(slot))), here.length ? "" : "Nothing was done.",
      [{title: "Decisions", points: here.map(d => ({about: `${stamp(d.at).slice(11, 19)} ${d.title}`, message: d.detail}))}]);
  };

  const follow = event => point(slotAt(event.clientX - chart.getBoundingClientRect().left));
  chart.addEventListener("pointermove", follow);
  chart.addEventListener("click", event => { follow(event); list(); });
  chart.addEventListener("keydown", event => {
    const to = {ArrowLeft: slot - 1, ArrowRight: slot + 1, Home: 0, End: slots - 1, Enter: slot}[event.key];
    if (to === undefined || event.altKey || event.metaKey) return;
    event.preventDefault();
    point(to);
    if (event.key === "Enter") list();
  });
  addEventListener("resize", draw);

  byID("timeline").hidden = false;
  byID("recorded").hidden = !data.recorded;
  byID("readout").textContent = "Point at the chart for figures, and click for the decisions there.";
  resources.map(r => chip(byID("resources"), "", r.label, () => { resource = r; draw(); return true; }))[0].click();
}
