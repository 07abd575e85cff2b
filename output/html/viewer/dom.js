// Makes elements. Text only ever becomes text nodes and attribute values, never markup.

/** @typedef {Node | string | false | null | undefined} Child */
/** @typedef {Record<string, string | number | boolean | undefined | ((event: any) => void)>} Attributes */

/** @type {(children: Child[]) => (Node | string)[]} */
const present = (children) => children.flatMap((child) => (child ? [child] : []));

/**
 * A function under `onclick` and the like listens. `false` leaves an attribute out, except ARIA's.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === 'function') {
      element.addEventListener(name.slice(2), value);
    } else if (value !== undefined && (value !== false || name.startsWith('aria-'))) {
      element.setAttribute(name, String(value));
    }
  }
  element.append(...present(children));
  return element;
}

/**
 * Replaces the children. The focus stays on whichever has the same `data-key` as before.
 * @type {(parent: HTMLElement, ...children: Child[]) => void}
 */
export function fill(parent, ...children) {
  const focused = document.activeElement;
  const key = parent.contains(focused) ? focused?.getAttribute('data-key') : null;
  parent.replaceChildren(...present(children));
  if (!key) return;
  const successor = parent.querySelector(`[data-key="${CSS.escape(key)}"]`);
  if (successor instanceof HTMLElement) successor.focus({ preventScroll: true });
}

/** @type {(label: string, onclick: () => void, attributes?: Attributes) => HTMLButtonElement} */
export function button(label, onclick, attributes = {}) {
  return h('button', { type: 'button', 'data-key': label, onclick, ...attributes }, label);
}

/** @type {(label: string, isOn: boolean, set: (isOn: boolean) => void, title?: string) => HTMLElement} */
export function checkbox(label, isOn, set, title) {
  const box = h('input', {
    type: 'checkbox', checked: isOn, 'data-key': label, onchange: () => set(box.checked),
  });
  return h('label', { class: 'check', title }, box, h('span', {}, label));
}

/**
 * Buttons of which one is pressed.
 * @template Value
 * @param {string} label
 * @param {[Value, string][]} choices
 * @param {Value} chosen
 * @param {(value: Value) => void} choose
 */
export function segments(label, choices, chosen, choose) {
  return h('div', { class: 'segments', role: 'group', 'aria-label': label },
    ...choices.map(([value, text]) =>
      button(text, () => choose(value), { 'aria-pressed': value === chosen })));
}

/** @param {string} color */
export function swatch(color) {
  const element = h('span', { class: 'swatch' });
  element.style.backgroundColor = color;
  return element;
}

/** @type {(heading: string, ...rest: Child[]) => HTMLElement} */
export function notice(heading, ...rest) {
  return h('div', { class: 'notice', role: 'status' }, h('h2', {}, heading), ...rest);
}

/**
 * Sizes a canvas for the screen's pixels, and clears it.
 * @type {(canvas: HTMLCanvasElement, width: number, height: number) => CanvasRenderingContext2D}
 */
export function prepareCanvas(canvas, width, height) {
  const [across, down] = [width, height].map((length) => Math.round(length * devicePixelRatio));
  if (canvas.width !== across || canvas.height !== down) Object.assign(canvas, { width: across, height: down });
  Object.assign(canvas.style, { width: `${width}px`, height: `${height}px` });
  const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext('2d'));
  pen.reset();
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = `12px ${getComputedStyle(canvas).fontFamily}`;
  // Any spacing turns ligatures off, by which some fonts would show 0x1f with a times sign.
  pen.letterSpacing = '0.01px';
  pen.textBaseline = 'middle';
  return pen;
}

/** @param {string} name */
export const cssColor = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`);

/**
 * Puts a fixed element beside a point, within the window.
 * @type {(element: HTMLElement, x: number, y: number, gap: number) => void}
 */
export function placeNear(element, x, y, gap) {
  element.hidden = false;
  element.style.left = '0';
  const { width, height } = element.getBoundingClientRect();
  const top = y + gap + height < innerHeight ? y + gap : y - gap - height;
  element.style.left = `${Math.max(4, Math.min(x + gap, innerWidth - width - 8))}px`;
  element.style.top = `${Math.max(4, top)}px`;
}
