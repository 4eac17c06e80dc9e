// Every node is built here from text, never from markup, so a name or a header stays text.

export const getElement = (id) => document.getElementById(id);

/** `children` are nodes or strings. Keys that start with `--` set CSS variables. */
function fillElement(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("--")) node.style.setProperty(name, value);
    else if (typeof value === "function") node[name] = value;
    else node.setAttribute(name, value);
  }
  node.append(...children);
  return node;
}

export const createElement = (tag, attributes = {}, ...children) =>
  fillElement(document.createElement(tag), attributes, children);

export const createSvgElement = (tag, attributes = {}, ...children) =>
  fillElement(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export const createButton = (text, onclick, attributes = {}) =>
  createElement("button", { type: "button", onclick, ...attributes }, text);

/** Return a table of strings or nodes. An empty `header` is omitted. */
export function createTable(header, rows) {
  const createRow = (tag, cells) =>
    createElement(
      "tr",
      {},
      ...cells.map((text) => createElement(tag, {}, createElement("bdi", {}, text))),
    );
  return createElement(
    "table",
    {},
    header.length ? createElement("thead", {}, createRow("th", header)) : "",
    createElement("tbody", {}, ...rows.map((row) => createRow("td", row))),
  );
}

/** Return a row of a bar chart. `marks` are drawn on the track and `figures` after it. */
export function createBar(label, fraction, marks, ...figures) {
  const fill = createElement("span", { class: "fill", "--to": fraction });
  return createElement(
    "li",
    {},
    createElement("bdi", { class: "label" }, label),
    createElement("span", { class: "track", "aria-hidden": true }, fill, ...marks),
    ...figures,
  );
}
