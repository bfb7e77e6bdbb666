// Building elements. Text only ever becomes a text node, so a user's words stay words.

function build(element, classes, rest) {
  const isPlain = rest[0]?.constructor === Object;
  if (classes.length) element.setAttribute("class", classes.join(" "));
  for (const [name, value] of Object.entries(isPlain ? rest.shift() : {})) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") for (const pair of Object.entries(value)) element.style.setProperty(...pair);
    else if (name.startsWith("aria-") && value != null) element.setAttribute(name, value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, rest);
}

/** h("a.button.primary", {href}, "text", child, [children]) */
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  return build(document.createElement(tag || "div"), classes, rest);
}

export function svg(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  return build(document.createElementNS("http://www.w3.org/2000/svg", tag), classes, rest);
}

/** Replace the children. False, null and empty text are left out. */
export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

/** As `fill`, but the focus returns to the new element with the same id. */
export function refill(element, ...children) {
  const focused = element.contains(document.activeElement) && document.activeElement.id;
  fill(element, children);
  if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
}

/** Run `work` after a pause. It is told whether a later call has overtaken it. */
export function latest(work, pauseMs = 0) {
  let calls = 0;
  return () => {
    const mine = ++calls;
    setTimeout(() => mine === calls && work(() => mine !== calls), pauseMs);
  };
}
