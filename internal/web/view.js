
// What the reader has chosen, which the address holds, and the parts that the page is made of.
const number = n => n.toLocaleString("en-US", {maximumFractionDigits: 1});
const plural = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;
const stamp = time => new Date(time).toISOString().slice(0, 19).replace("T", " ") + " UTC";
const listed = 200;

// The view is the subject that is explained, the search, the nodes' verdict or blocker, and the chart's resource.
const view = {show: "", q: "", only: "", blocker: "", chart: ""};

function addressOf(change) {
  const chosen = Object.entries({...view, ...change}).filter(([, value]) => value);
  return "#" + String(new URLSearchParams(chosen)).replaceAll("%2F", "/").replaceAll("%3A", ":");
}

// go changes the view. Back undoes each change, but for those that are in passing, such as a letter of a search.
function go(change, inPassing = false) {
  const address = addressOf(change);
  if (address !== addressOf({})) history[inPassing ? "replaceState" : "pushState"](null, "", address);
  render();
}

function readAddress() {
  const chosen = new URLSearchParams(location.hash.slice(1));
  for (const key of Object.keys(view)) view[key] = chosen.get(key) ?? "";
}

// make is how all of the cluster's text enters the page: append never reads a string as markup.
function make(tag, className, ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...children.filter(Boolean));
  return element;
}

// opener returns a button that explains a subject.
function opener(id, tone, ...children) {
  const button = make("button", tone, ...children);
  button.dataset.show = id;
  button.tabIndex = -1;
  return button;
}

function link(id, text) {
  const anchor = make("a", "", text);
  anchor.href = addressOf({show: id});
  anchor.dataset.show = id;
  return anchor;
}

function chip(row, className, label, choose) {
  const button = row.appendChild(make("button", className, label));
  button.addEventListener("click", choose);
  return button;
}

// batches returns the elements for the first items of a list, and a button that puts the next ones in its own place.
function batches(items, render) {
  const elements = items.slice(0, listed).map(render);
  if (items.length <= listed) return elements;
  const more = make("button", "more", `and ${number(items.length - listed)} more`);
  more.addEventListener("click", () => {
    const next = batches(items.slice(listed), render), around = more.closest("[tabindex='0']:not(.more)");
    more.replaceWith(...next);
    (next.find(element => element.matches("button")) ?? around)?.focus({preventScroll: true});
  });
  return [...elements, more];
}

// A list is one stop for Tab, however long, and the arrow keys move within it.
function rove(list) {
  list.tabIndex = -1; // or a browser makes a stop of one that scrolls
  list.addEventListener("focusin", event => event.target === list || setStop(list, event.target));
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
  for (const stop of list.querySelectorAll("[tabindex='0'], .more")) stop.tabIndex = -1;
  if (button) button.tabIndex = 0;
}
