
// The chart of demand against capacity. Decisions that fall within one slot of its width share a mark.
function newChart() {
  const chart = byID("chart"), height = 200, left = 44, right = 8, ceiling = 34, floor = height - 20, slotWidth = 9;
  const samples = data.samples.map((s, i) => ({
    ...s, at: Date.parse(s.time), recordedCPU: data.recorded?.[i].capacityCPU ?? 0, recordedMemory: data.recorded?.[i].capacityMemory ?? 0,
  }));
  const start = samples[0].at, end = Math.max(samples.at(-1).at, start + 60e3);
  // The journal's times are whole seconds, and it may go back further than the samples.
  const marked = decisions.filter(d => d.at > start - 1000);
  const resources = [{label: "CPU", key: "CPU", unit: "cores", scale: 1}, {label: "Memory", key: "Memory", unit: "GiB", scale: 2 ** 30}];
  let resource, width, slots, cursor, gap, pointed = start;

  const amount = (sample, kind) => sample[kind + resource.key] / resource.scale;
  const x = at => left + (at - start) / (end - start) * (width - left - right);
  const slotAt = position => Math.max(0, Math.min(slots - 1, Math.floor((position - left) / (width - left - right) * slots)));
  const timeOf = i => start + (i + 0.5) / slots * (end - start);
  const slotOf = at => slotAt(x(at));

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
    const day = 1440, wanted = (end - start) / 60e3 / (width / 75);
    const minutes = [1, 2, 5, 15, 30, 60, 120, 180, 360, 720].find(m => m >= wanted) ?? Math.ceil(wanted / day) * day;
    gap = minutes * 60e3;
    for (let at = Math.ceil(start / gap) * gap; x(at) < width - 20; at += gap) {
      shape("text", {x: x(at), y: height - 4, "text-anchor": "middle"}, at % (day * 60e3) ? stamp(at).slice(11, 16) : stamp(at).slice(5, 10));
    }
    return y;
  };

  const draw = () => {
    if (!chart.clientWidth) return; // a search hides it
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
    for (const d of marked) {
      const [tone, sign, row] = look(d), i = slotOf(d.at);
      if (!drawn.has(tone + i)) shape("text", {class: tone, x: x(timeOf(i)), y: row, "text-anchor": "middle"}, sign);
      drawn.add(tone + i);
    }
    cursor = shape("line", {class: "cursor", y1: ceiling, y2: floor, visibility: "hidden"});
  };

  // point reads the chart at a time. A wait is often shorter than a slot is wide, so it gives the slot's peak.
  const point = at => {
    pointed = Math.max(start, Math.min(end, at));
    const slot = slotOf(pointed), s = samples.findLast(s => s.at <= pointed), here = marked.filter(d => slotOf(d.at) === slot);
    const pending = Math.max(...samples.filter((s, i) => slotOf(s.at) <= slot && slot <= slotOf((samples[i + 1]?.at ?? end) - 1)).map(s => s.pending), s.pending);
    const lead = here.find(d => d.at >= pointed && d.action !== "note") ?? here[0];
    for (const [name, value] of [["x1", x(pointed)], ["x2", x(pointed)], ["visibility", "visible"]]) cursor.setAttribute(name, value);
    byID("readout").textContent = `${stamp(pointed)}: ${number(amount(s, "demand"))} of ${number(amount(s, "capacity"))} ${resource.unit}, ` +
      (data.recorded ? `recorded ${number(amount(s, "recorded"))}, ` : "") + `nodes ${number(s.nodes)}, pending ${pending ? "up to " : ""}${number(pending)}` +
      (lead ? ` · ${lead.title}` : "") + (here.length > 1 ? ` (and ${here.length - 1} more)` : "");
  };

  // choose shows the first decision of the nearest mark. A note in the same slot gives way.
  const choose = () => {
    const distance = d => Math.abs(timeOf(slotOf(d.at)) - pointed) + (d.action === "note");
    if (marked.length) go({show: momentID(marked.reduce((best, d) => distance(d) < distance(best) ? d : best).at)});
  };

  const follow = event => point(start + (event.clientX - chart.getBoundingClientRect().left - left) / (width - left - right) * (end - start));
  chart.addEventListener("pointermove", follow);
  chart.addEventListener("click", event => { follow(event); choose(); });
  chart.addEventListener("keydown", event => {
    const step = (end - start) / slots;
    const to = {
      ArrowLeft: pointed - step, ArrowRight: pointed + step, Home: start, End: end, Enter: pointed,
      PageUp: (Math.ceil(pointed / gap) - 1) * gap, PageDown: (Math.floor(pointed / gap) + 1) * gap,
    }[event.key];
    if (to === undefined || event.altKey || event.metaKey) return;
    event.preventDefault();
    point(to);
    if (event.key === "Enter") choose();
  });

  const chips = resources.map(r => chip(byID("resources"), "", r.label, () => go({chart: r === resources[0] ? "" : r.label.toLowerCase()})));
  const update = () => {
    resource = resources.find(r => r.label.toLowerCase() === view.chart) ?? resources[0];
    chips.forEach((button, i) => button.ariaPressed = resources[i] === resource);
    draw();
    if (cursor && momentOf(view.show) > start - 1000) point(momentOf(view.show));
  };
  addEventListener("resize", update);

  byID("timeline").hidden = false;
  byID("recorded").hidden = !data.recorded;
  byID("readout").textContent = "Point at the chart for figures" + (marked.length ? ", and click for the nearest decision." : ".");
  return {update};
}
