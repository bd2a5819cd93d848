// Building and updating elements. Strings only ever become text nodes, so a device's words cannot become markup.

const SVG_TAGS = new Set(["svg", "g", "path", "rect", "circle", "line", "text"]);

/** `h("a.quiet", {href}, "text")`. The attributes are optional. A child that is null or false is left out. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = SVG_TAGS.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  const { class: more, ...attributes } = children[0]?.constructor === Object ? children.shift() : {};
  attributes.class = [...classes, more].filter(Boolean).join(" ") || null;
  element.handlers = {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.handlers[name] = value;
    else if (isShown(value)) element.setAttribute(name, value === true ? "" : value);
  }
  Object.assign(element, element.handlers);
  element.append(...children.flat(Infinity).filter(isShown));
  return element;
}

const isShown = (value) => value != null && value !== false;

/** Gives `parent` these children by changing only what differs, so that focus, selection and typing survive. */
export function show(parent, ...children) {
  const present = [...parent.childNodes];
  const wanted = children.flat(Infinity).filter(isShown);
  wanted.forEach((node, index) => (present[index] ? update(present[index], node) : parent.append(node)));
  present.slice(wanted.length).forEach((node) => node.remove());
}

function update(node, wanted) {
  if (node.nodeName !== wanted.nodeName || node.dataset?.key !== wanted.dataset?.key) {
    node.replaceWith(wanted);
  } else if (node.nodeType === Node.TEXT_NODE) {
    if (node.data !== wanted.data) node.data = wanted.data;
  } else {
    for (const name of node.getAttributeNames()) if (!wanted.hasAttribute(name)) node.removeAttribute(name);
    for (const { name, value } of wanted.attributes) {
      if (node.getAttribute(name) !== value) node.setAttribute(name, value);
    }
    for (const name in node.handlers) node[name] = null;
    Object.assign(node, wanted.handlers, { handlers: wanted.handlers });
    show(node, [...wanted.childNodes]);
  }
}
