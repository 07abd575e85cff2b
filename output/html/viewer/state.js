// What the reader is looking at, and its form in the URL's fragment.
// A fragment is not trusted: what is not understood is ignored, and nothing in it is ever run.

import { eventsOf, tabOf } from './events.js';

/** @import { Report } from './decode.js' */
/** @import { TimeRange } from './source.js' */

/** @typedef {ReturnType<typeof initialState>} State */

const LONGEST_FRAGMENT = 100_000;
const LONGEST_TEXT = 4096;
const LATEST_MS = 1e13;

/** @type {Record<string, string[] | undefined>} */
const CHOICES = {
  view: ['flame', 'table', 'tree', 'callers'],
  color: ['kind', 'package'],
  sort: ['self', 'total', 'name', 'selfChange', 'totalChange'],
  theme: ['auto', 'light', 'dark'],
};

/** @param {Report} report */
export function initialState(report) {
  const { options, diff } = report;
  const events = eventsOf(report);
  const first = events.find((event) => event.kind === diff?.events[0]?.kind) ??
    events.find((event) => event.rows.count.length > 0) ?? events.at(0);
  const holders = events.find((event) => event !== first && tabOf(event) === first?.kind);
  return {
    event: (options.holders ? holders ?? first : first)?.kind ?? '',
    view: options.tree ? 'tree' : 'flame',
    zoom: '',
    focus: '',
    search: '',
    regex: false,
    reverse: options.reverse,
    icicle: options.reverse !== options.inverted,
    minWidth: options.minWidth,
    color: 'kind',
    samples: options.samples,
    byThread: options.threads,
    group: '',
    foldIdle: options.foldIdle,
    collapse: false,
    hide: /** @type {string[]} */ ([]),
    drop: /** @type {string[]} */ ([]),
    thread: /** @type {string[]} */ ([]),
    process: /** @type {string[]} */ ([]),
    label: /** @type {string[]} */ ([]),
    a: /** @type {TimeRange | null} */ (null),
    b: /** @type {TimeRange | null} */ (null),
    span: /** @type {TimeRange | null} */ (null),
    context: true,
    shares: false,
    sort: 'self',
    ascending: false,
    theme: 'auto',
  };
}

/**
 * Holds only what differs from how the page opens.
 * @type {(state: State, initial: State) => string}
 */
export function toFragment(state, initial) {
  const fragment = new URLSearchParams();
  for (const [name, usual] of Object.entries(initial)) {
    const value = state[/** @type {keyof State} */ (name)];
    if (value === usual) continue;
    if (!Array.isArray(value)) {
      fragment.set(name, String(typeof value === 'boolean' ? Number(value) : value));
    } else if (usual === null) {
      fragment.set(name, value.join('-'));
    } else {
      for (const item of value) fragment.append(name, String(item));
    }
  }
  return fragment.toString();
}

/** @type {(name: string, usual: unknown, texts: string[]) => unknown} */
function parseField(name, usual, texts) {
  const [text] = texts;
  if (Array.isArray(usual)) return texts;
  if (typeof usual === 'boolean') return text === '1';
  if (typeof usual === 'number') return Number(text) >= 0 && Number(text) <= 100 ? Number(text) : usual;
  if (usual === null) {
    const [start, end] = text.split('-').map(Number);
    return Number.isInteger(start) && Number.isInteger(end) && start < end && end < LATEST_MS
      ? [start, end] : null;
  }
  return CHOICES[name]?.includes(text) === false ? usual : text;
}

/** @type {(hash: string, initial: State) => State} */
export function fromFragment(hash, initial) {
  const fragment = new URLSearchParams(hash.length <= LONGEST_FRAGMENT ? hash.slice(1) : '');
  const fields = Object.entries(initial).map(([name, usual]) => {
    const texts = fragment.getAll(name).filter((text) => text.length <= LONGEST_TEXT);
    return [name, texts.length > 0 ? parseField(name, usual, texts) : usual];
  });
  return Object.fromEntries(fields);
}

/** @type {(list: string[], item: string, isIn: boolean) => string[]} */
export function withItem(list, item, isIn) {
  return [...list.filter((other) => other !== item), ...(isIn ? [item] : [])];
}
