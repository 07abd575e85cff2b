// The choice of view, the search, the menus, and a chip for each thing that narrows what is shown.

import { formatRatio, changeOf } from './change.js';
import { button, checkbox, fill, h, segments } from './dom.js';
import { unitOf } from './events.js';
import { FACETS, FilterMenu, facetText } from './filters.js';
import { formatAmount, formatRange, formatShare } from './format.js';
import { groupKeys } from './rows.js';
import { withItem } from './state.js';

/** @import { App } from './app.js' */
/** @import { Child } from './dom.js' */
/** @import { Facet } from './filters.js' */
/** @import { Model } from './model.js' */
/** @import { State } from './state.js' */

/** @type {[view: string, label: string][]} */
export const VIEWS = [['flame', 'Flame graph'], ['table', 'Table'], ['tree', 'Call tree'], ['callers', 'Callers']];
const MOST_CHIPS_OF_A_KIND = 3;
const MOST_GROUP_KEYS = 16;
const TYPING_PAUSE_MS = 80;

/** @type {(label: string, content: HTMLElement) => HTMLDetailsElement} */
const dropDown = (label, content) =>
  h('details', { class: 'drop-down' }, h('summary', {}, label), h('div', { class: 'menu' }, content));

/** @type {(app: App, model: Model) => Child[]} */
function viewSettings(app, { state, stacks, report, memo }) {
  const unit = unitOf(report, state.event, false);
  const keys = memo.get('groupKeys', [report], () => groupKeys(report.sides).slice(0, MOST_GROUP_KEYS));
  return [
    checkbox('Icicle: root at the top', state.icicle, (icicle) => app.update({ icicle })),
    checkbox('Reversed: merge from the leaf', state.reverse, () => app.reverse()),
    checkbox('Collapse recursion', state.collapse, (collapse) => app.update({ collapse })),
    checkbox('A root for each thread', state.byThread, (byThread) => app.update({ byThread })),
    ...keys.map((key) =>
      checkbox(`A root for each ${key}`, state.group === key, (isOn) => app.update({ group: isOn ? key : '' }))),
    !stacks.isComparison && h('div', { class: 'choice' }, 'Colour by',
      segments('Colour by', [['kind', 'Kind'], ['package', 'Package']], state.color, (color) => app.update({ color }))),
    unit !== 'samples' && h('div', { class: 'choice' }, 'Width',
      segments('Width', [[false, unit === 'ns' ? 'Time' : 'Bytes'], [true, 'Samples']], state.samples,
        (samples) => app.update({ samples }))),
  ];
}

/** @type {(app: App, model: Model) => Child[]} */
function chipsFor(app, { state, slices, report }) {
  /** @type {(name: string, text: string, undo: Partial<State> | null, kind?: string) => HTMLElement} */
  const chip = (name, text, undo, kind = '') => h('span', { class: `chip ${kind}`, title: text },
    h('b', {}, name), h('span', {}, text),
    undo && button('×', () => app.go(undo), { 'aria-label': `Remove ${name} ${text}`, 'data-key': name + text }));
  /** @type {(field: Facet | 'hide' | 'drop', name: string, text?: (key: string) => string) => Child[]} */
  const chipsOfList = (field, name, text = String) => (state[field].length > MOST_CHIPS_OF_A_KIND
    ? [chip(name, `${state[field].length} chosen`, { [field]: [] })]
    : state[field].map((key) => chip(name, text(key), { [field]: withItem(state[field], key, false) })));

  const [a, b] = slices.map(({ range }) => range);
  /** @type {State['span']} */
  const around = a && [Math.min(a[0], b?.[0] ?? Infinity), Math.max(a[1], b?.[1] ?? 0)];
  return [
    a && chip(b ? 'Before' : 'Time', formatRange(a), { a: b ?? null, b: null }, b ? 'shrank' : ''),
    b && chip('After', formatRange(b), { b: null }, 'grew'),
    !a && state.a && chip('Time', 'does not apply: this event has no timeline', { a: null, b: null }),
    b && button('Swap', () => app.go({ a: b, b: a }), { class: 'link' }),
    a && String(around) !== String(state.span) &&
      button('Magnify the timeline', () => app.go({ span: around }), { class: 'link' }),
    state.span && button('Show the whole timeline', () => app.go({ span: null }), { class: 'link' }),
    ...FACETS.flatMap(([facet]) =>
      chipsOfList(facet, facet[0].toUpperCase() + facet.slice(1), (key) => facetText(facet, key))),
    state.group !== '' && chip('Grouped by', state.group, { group: '' }),
    ...chipsOfList('hide', 'Hidden frame'),
    ...chipsOfList('drop', 'Without stacks of'),
    ...report.options.include.map((pattern) => chip('Written with only', pattern, null)),
    ...report.options.exclude.map((pattern) => chip('Written without', pattern, null)),
  ];
}

export class Toolbar {
  views = h('div');
  search = h('input', {
    type: 'search', placeholder: 'Search frames', 'aria-label': 'Search frames', spellcheck: 'false',
  });
  searchButtons = h('span', { class: 'search-buttons' });
  matched = h('output', { class: 'matched' });
  basis = h('div', { class: 'basis' });
  settings = h('div', { class: 'settings' });
  chips = h('div', { class: 'chips' });
  typing = 0;

  /** @param {App} app */
  constructor(app) {
    this.app = app;
    this.filters = new FilterMenu(app);
    this.menus = [dropDown('Filter', this.filters.element), dropDown('View', this.settings)];
    this.element = h('section', { class: 'toolbar' },
      h('div', { class: 'tools' }, this.views,
        h('div', { class: 'search' }, this.search, this.searchButtons), this.matched, this.basis, ...this.menus),
      this.chips);
    this.menus[0].addEventListener('toggle', () => {
      if (!this.menus[0].open) return;
      this.filters.render(app.model);
      this.filters.query.focus();
    });
    document.addEventListener('pointerdown', ({ target }) => {
      for (const menu of this.menus) menu.open &&= target instanceof Node && menu.contains(target);
    });
    this.search.addEventListener('input', () => {
      clearTimeout(this.typing);
      this.typing = window.setTimeout(() => this.#runSearch(), TYPING_PAUSE_MS);
    });
    this.search.addEventListener('keydown', async ({ key, shiftKey }) => {
      if (key !== 'Enter') return;
      await this.#runSearch();
      app.stepSearch(shiftKey ? -1 : 1);
    });
  }

  #runSearch() {
    clearTimeout(this.typing);
    this.typing = 0;
    return this.app.update({ search: this.search.value });
  }

  /** Returns whether one was open. */
  closeMenus() {
    const open = this.menus.find((menu) => menu.open);
    open?.querySelector('summary')?.focus();
    for (const menu of this.menus) menu.open = false;
    return open !== undefined;
  }

  /** @param {Model} model */
  render(model) {
    const { app } = this;
    const { state, found } = model;
    fill(this.views, segments('Views', VIEWS, state.view, (view) => app.go({ view })));
    if (!this.typing && this.search.value !== state.search) this.search.value = state.search;
    const canStep = found !== null && found.amount.width > 0;
    fill(this.searchButtons,
      button('.*', () => app.update({ regex: !state.regex }),
        { 'aria-pressed': state.regex, 'aria-label': 'Regular expression', title: 'Regular expression' }),
      canStep && button('‹', () => app.stepSearch(-1), { 'aria-label': 'Previous match', title: 'Previous match (N)' }),
      canStep && button('›', () => app.stepSearch(1), { 'aria-label': 'Next match', title: 'Next match (n)' }));
    fill(this.matched, model.searchProblem || matchedText(model));
    this.matched.dataset.value = String(found?.amount.after ?? '');
    fill(this.basis, model.stacks.isComparison && !model.hasOnlyShares &&
      segments('Compare', [[false, 'Amounts'], [true, 'Shares']], state.shares, (shares) => app.update({ shares })));
    fill(this.settings, ...viewSettings(app, model));
    if (this.menus[0].open) this.filters.render(model);
    fill(this.chips, ...chipsFor(app, model));
  }
}

/** @param {Model} model */
function matchedText(model) {
  const { found, stacks, state } = model;
  if (!found) return '';
  const { amount } = found;
  if (amount.width === 0) return 'No match';
  const share = formatShare(amount.after / stacks.all.after);
  const place = model.places.indexOf(state.zoom);
  const text = stacks.isComparison
    ? `${formatShare(amount.before / stacks.all.before)} → ${share} matched · ${formatRatio(changeOf(stacks, amount))}`
    : `${share} matched · ${formatAmount(amount.after, stacks.unit)}`;
  return place < 0 ? text : `${text} · ${place + 1} of ${model.places.length}`;
}
