// Views are plain descriptions of elements, and `patch` makes the page match them, so that focus and scrolling last.
// Strings only ever become text nodes and attribute values: nothing from a sensor is parsed as markup.

const SVG = "http://www.w3.org/2000/svg";

/** h("a.button.quiet", {href}, "text", otherElements). The attributes may be left out. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const first = children[0];
  const attributes = first?.constructor === Object && !first.tag ? { ...children.shift() } : {};
  attributes.class = [...classes, attributes.class].filter(Boolean).join(" ") || null;
  return { tag, attributes, children: present(children) };
}

/** Children that are absent keep their place, so that their siblings stay the same elements. */
function present(children) {
  return children.flat(Infinity).map((child) => (child?.tag ? child : child || child === 0 ? String(child) : ""));
}

/** An element with a key stays with that key, so a press that began on one incident never lands on another. */
export function patch(parent, ...views) {
  const children = present(views);
  const old = new Map([...parent.childNodes].map((node) => [node.identity, node]));
  const nodes = children.map((view, place) => {
    const identity =
      view.attributes?.key === undefined ? `${view.tag} at ${place}` : `${view.tag}: ${view.attributes.key}`;
    const node = old.get(identity) ?? Object.assign(create(view, parent), { identity });
    old.delete(identity);
    if (view.tag) update(node, view);
    else if (node.data !== view) node.data = view;
    return node;
  });
  const kept = new Set(nodes);
  for (const node of [...parent.childNodes]) if (!kept.has(node)) node.remove();
  let next = parent.firstChild;
  for (const node of nodes) {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
}

function create(view, parent) {
  if (!view.tag) return document.createTextNode(view);
  const drawn = view.tag === "svg" || parent.namespaceURI === SVG;
  const node = drawn ? document.createElementNS(SVG, view.tag) : document.createElement(view.tag);
  node.given = {};
  return node;
}

function update(node, { attributes, children }) {
  for (const name of Object.keys({ ...node.given, ...attributes })) {
    const value = attributes[name];
    if (value === node.given[name] || name === "key") continue;
    if (name.startsWith("on")) node[name] = value;
    else if (value == null || value === false) node.removeAttribute(name);
    else node.setAttribute(name, value === true ? "" : value);
    // Once a control has been used, only its property moves it. What is being typed is left alone.
    if (name === "selected") node.selected = value;
    if (name === "value" && node.localName === "input" && node !== document.activeElement) node.value = value ?? "";
  }
  node.given = attributes;
  if (!attributes.unmanaged) patch(node, children); // an unmanaged element's children are patched apart
}
