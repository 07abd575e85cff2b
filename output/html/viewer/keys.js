// The keys that work anywhere on the page, and the list of them.

import { h } from './dom.js';
import { withItem } from './state.js';
import { VIEWS } from './toolbar.js';

/** @import { App } from './app.js' */

/** @type {(app: App, step: number) => void} */
function stepEvent(app, step) {
  const { events } = app.model;
  const next = events.at((events.findIndex(({ kind }) => kind === app.state.event) + step) % events.length);
  if (next) app.go({ event: next.kind, zoom: '' });
}

/** @type {(field: 'hide' | 'drop') => (app: App) => void} */
const addSelectedTo = (field) => (app) => {
  const { fn } = app.selected;
  if (fn.id >= 0) app.go({ [field]: withItem(app.state[field], fn.key, true) });
};

/** @type {[keys: string[], meaning: string, act: (app: App, index: number) => unknown][]} */
const SHORTCUTS = [
  [['1', '2', '3', '4'], 'Flame graph, table, call tree, callers', (app, index) => app.go({ view: VIEWS[index][0] })],
  [['[', ']'], 'Previous or next event', (app, index) => stepEvent(app, 2 * index - 1)],
  [['/'], 'Search', (app) => app.toolbar.search.select()],
  [['n', 'N'], 'Next or previous match', (app, index) => app.stepSearch(1 - 2 * index)],
  [['0'], 'Reset the zoom', (app) => app.go({ zoom: '' })],
  [['i'], 'Icicle', (app) => app.update({ icicle: !app.state.icicle })],
  [['r'], 'Reversed', (app) => app.reverse()],
  [['c'], 'Copy the selected frame’s name', (app) => app.copy(app.selected.fn.name)],
  [['f'], 'Its callers and callees', (app) => app.go({ view: 'callers', focus: app.selected.fn.key })],
  [['h'], 'Hide it', addSelectedTo('hide')],
  [['x'], 'Hide the stacks that have it', addSelectedTo('drop')],
  [['t'], 'Light or dark', (app) => app.update({ theme: app.model.isDark ? 'light' : 'dark' })],
  [['?'], 'This list', (app) => app.showKeys()],
];

export function keyList() {
  /** @type {[string[], string, ...unknown[]][]} */
  const rows = [
    [['Click'], 'Zoom in on a frame; a right click has more'],
    [['←', '↑', '→', '↓'], 'Move between frames or rows; with Shift, extend a range on the timeline'],
    [['Enter'], 'Zoom, open, or take the range'],
    [['Esc'], 'Undo the zoom, then the search, then the ranges'],
    ...SHORTCUTS,
  ];
  return h('dl', { class: 'pairs' }, ...rows.map(([keys, meaning]) =>
    h('div', {}, h('dt', {}, ...keys.map((key) => h('kbd', {}, key))), h('dd', {}, meaning))));
}

/** @type {(app: App, event: KeyboardEvent) => void} */
export function onPageKey(app, event) {
  const { key, target } = event;
  if (event.ctrlKey || event.metaKey || event.altKey || event.defaultPrevented || app.dialog.open) return;
  if (key === 'Escape' && app.closeMenus()) return;
  if (target instanceof HTMLInputElement && target.type === 'search') {
    if (key === 'Escape' && target.value === '') target.blur();
    return;
  }
  if (key === 'Escape') {
    const { state, model } = app;
    app.go(model.zoomed.depth > 0 ? { zoom: '' } : state.search ? { search: '' } : { a: null, b: null });
  } else if (key.startsWith('Arrow') && target === document.body) {
    app.focusView(event);
  }
  for (const [keys, , act] of SHORTCUTS) {
    if (!keys.includes(key)) continue;
    event.preventDefault();
    act(app, keys.indexOf(key));
  }
}
