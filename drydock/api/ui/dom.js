// Builds and updates elements. A string only ever becomes a text node or an attribute's value.

/** `on…` keys add listeners, `vars` sets CSS variables, and the rest are attributes. Absent values are left out. */
export function h(spec, attributes = {}, ...children) {
  const [tag, ...classes] = spec.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.className = classes.join(" ");
  for (const [key, value] of Object.entries(attributes)) {
    if (key.startsWith("on")) element.addEventListener(key.slice(2), value);
    else if (key === "vars") for (const name in value) element.style.setProperty(`--${name}`, value[name]);
    else if (isPresent(value)) element.setAttribute(key, value === true ? "" : value);
  }
  element.append(...children.flat(Infinity).filter(isPresent));
  return element;
}

const isPresent = (value) => value !== null && value !== undefined && value !== false;
const drawnFrom = new WeakMap();
const keyedChildren = new WeakMap();
const FOCUSABLE = "a, button, summary, [tabindex]";

/** Fill `element` with `draw(data)`, unless it shows that data already. So a poll disturbs no selection or focus. */
export function show(element, data, draw) {
  const signature = JSON.stringify(data ?? null);
  if (drawnFrom.get(element) === signature) return;
  drawnFrom.set(element, signature);
  const focused = element.contains(document.activeElement) && document.activeElement;
  const place = focused ? focusable(element).indexOf(focused) : -1;
  element.replaceChildren(...[draw(data)].flat(Infinity).filter(isPresent));
  // Only onto a link: a button that has taken another's place must not get the key press meant for that one.
  const successor = place >= 0 && focusable(element)[place];
  if (successor && successor.matches("a")) successor.focus({ preventScroll: true });
  else if (focused) keepFocusNear(element);
}

/** If what had the focus is gone, give it to `element`, or else the next Tab would start from the top of the page. */
export function keepFocusNear(element) {
  if (document.activeElement !== document.body) return;
  const holder = element.closest(":not(:empty)");
  if (!holder.hasAttribute("tabindex")) holder.tabIndex = -1;
  holder.focus({ preventScroll: true });
}

const focusable = (element) => [...element.querySelectorAll(FOCUSABLE)];

/** Give `parent` one child per item, in order. A child lasts as long as its key is among the items. */
export function showEach(parent, items, { key, create, update, dispose }) {
  const before = keyedChildren.get(parent) ?? new Map();
  const after = new Map(items.map((item) => [key(item), before.get(key(item)) ?? create(item)]));
  keyedChildren.set(parent, after);
  const focused = parent.contains(document.activeElement) && document.activeElement;
  for (const [name, child] of before) {
    if (after.has(name)) continue;
    dispose?.(child);
    child.remove();
  }
  let next = parent.firstElementChild;
  for (const item of items) {
    const child = after.get(key(item));
    update?.(child, item);
    if (child === next) next = next.nextElementSibling;
    else parent.insertBefore(child, next);
  }
  // An element loses the focus when it is moved, too.
  if (focused?.isConnected) focused.focus({ preventScroll: true });
  else if (focused) keepFocusNear(parent);
}

const DIRECTIONS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const JUMPS = { PageDown: 20, PageUp: -20, End: Infinity, Home: -Infinity };

/**
 * Make the `selector` elements of `container` one stop for Tab, and move among them by arrow keys: in a list by their
 * order, and in a grid by where they are drawn. Call the function that is returned whenever the elements have changed.
 */
export function arrowKeys(container, selector, { isGrid = false } = {}) {
  let current = null;
  let visited = null;
  const choose = (element) => {
    current?.setAttribute("tabindex", -1);
    current = element;
    current?.setAttribute("tabindex", 0);
  };
  container.addEventListener("focusin", ({ target }) => target.matches(selector) && choose((visited = target)));
  container.addEventListener("keydown", (event) => {
    const direction = DIRECTIONS[event.key];
    const jump = direction?.[1] ?? JUMPS[event.key];
    if (jump === undefined || !event.target.matches(selector) || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    const all = [...container.querySelectorAll(selector)];
    const index = Math.max(0, Math.min(all.length - 1, all.indexOf(event.target) + jump));
    (isGrid && direction ? nearest(event.target, all, direction) : all[index])?.focus();
  });
  return () => choose(container.contains(visited) ? visited : container.querySelector(selector));
}

/** One that is in line is preferred to one that is closer. */
function nearest(origin, elements, [right, down]) {
  const from = origin.getBoundingClientRect();
  let best = { distance: Infinity };
  for (const element of elements) {
    const to = element.getBoundingClientRect();
    const ahead = (to.x - from.x) * right + (to.y - from.y) * down;
    const distance = ahead + 10 * Math.abs(right ? to.y - from.y : to.x - from.x);
    if (ahead >= 1 && distance < best.distance) best = { element, distance };
  }
  return best.element;
}
