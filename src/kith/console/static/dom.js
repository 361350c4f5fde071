// Builds elements. A string child always becomes a text node, so users' text is never markup.

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

function build(make, selector, given) {
  const [tag, ...classes] = selector.split(".");
  const element = make(tag);
  const attributes = given[0]?.constructor === Object ? given.shift() : {};
  if (classes.length) element.classList.add(...classes);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") Object.assign(element.style, value);
    else if (name === "class") value && element.classList.add(value);
    else if (value != null && value !== false) element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, given);
}

// html("p.muted", {title: "optional attributes"}, "text", child, [children], false)
export const html = (selector, ...given) => build((tag) => document.createElement(tag), selector, given);

export const svg = (selector, ...given) =>
  build((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag), selector, given);
