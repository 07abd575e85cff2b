// The table of functions, with self and total.

import { amountCells, amountColumns, moveAmongRows, nameOf } from './cells.js';
import { changeOf } from './change.js';
import { button, fill, h, notice, swatch } from './dom.js';
import { formatCount } from './format.js';

/** @import { App } from './app.js' */
/** @import { Model } from './model.js' */
/** @import { Amount } from './stacks.js' */
/** @import { Totals } from './totals.js' */

const ROWS_AT_A_TIME = 200;

/** @type {(model: Model) => Totals[]} */
function sortedTotals({ totals, stacks, found, state }) {
  const part = state.sort.startsWith('total') ? 'total' : 'self';
  /** @param {Amount} amount */
  const sizeOf = (amount) =>
    (state.sort.endsWith('Change') && stacks.isComparison ? changeOf(stacks, amount).delta : amount.width);
  /** @type {(a: Totals, b: Totals) => number} */
  const byName = (a, b) => (a.fn.key < b.fn.key ? -1 : 1);
  const rows = totals.filter(({ fn }) => !found || found.matches[fn.id]).sort(state.sort === 'name'
    ? (a, b) => byName(b, a)
    : (a, b) => sizeOf(b[part]) - sizeOf(a[part]) || b.total.width - a.total.width || byName(a, b));
  return state.ascending ? rows.reverse() : rows;
}

export class FunctionTable {
  element = h('div', { class: 'scroller' });
  /** @type {Totals[]} */
  rows = [];
  shown = 0;

  /** @param {App} app */
  constructor(app) {
    this.app = app;
  }

  /** @param {Model} model */
  render(model) {
    const { stacks, state, found, memo } = model;
    const rows = memo.get('table', [stacks, found, state.sort, state.ascending], () => sortedTotals(model));
    if (rows !== this.rows) this.shown = ROWS_AT_A_TIME;
    this.rows = rows;
    if (rows.length === 0) return fill(this.element, notice('No function matches'));
    const showMore = () => {
      this.shown *= 4;
      this.render(model);
    };
    fill(this.element,
      h('table', { 'aria-label': 'Functions' }, amountColumns(stacks), h('thead', {}, this.#heading(model)),
        h('tbody', {}, ...rows.slice(0, this.shown).map((row, index) => this.#row(model, row, index)))),
      rows.length > this.shown &&
        button(`Show more of the other ${formatCount(rows.length - this.shown)}`, showMore, { class: 'link more' }));
  }

  /** @param {Model} model */
  #heading({ state, stacks }) {
    /** @param {string} sort */
    const sortBy = (sort) =>
      this.app.update({ sort, ascending: state.sort === sort ? !state.ascending : sort === 'name' });
    /** @type {(sort: string, label: string, className: string, key?: string) => HTMLElement} */
    const column = (sort, label, className, key = sort) => h('th', {
      class: className, 'aria-sort': state.sort !== sort ? undefined : state.ascending ? 'ascending' : 'descending',
    }, button(label, () => sortBy(sort), { 'data-key': key }));
    return h('tr', {}, ...[['self', 'Self'], ['total', 'Total']].flatMap(([sort, label]) => [
      column(sort, label, 'number wide-only'),
      stacks.isComparison ? column(`${sort}Change`, `${label} change`, 'number')
        : column(sort, `${label} %`, 'number', `${sort} share`),
    ]), column('name', 'Function', ''));
  }

  /** @type {(model: Model, totals: Totals, index: number) => HTMLElement} */
  #row({ stacks, palette }, { fn, type, self, total }, index) {
    const { app } = this;
    const open = () => app.go({ view: 'callers', focus: fn.key });
    const select = () => app.selectFunction(fn, total);
    const row = h('tr', {
      tabindex: index === 0 ? 0 : -1, 'data-key': `row ${fn.key}`, onclick: open, onfocus: select,
      oncontextmenu(event) {
        event.preventDefault();
        select();
        app.showActions(event);
      },
      onkeydown(event) {
        if (!moveAmongRows(event, row) && event.key === 'Enter') open();
      },
    }, ...amountCells(stacks, self), ...amountCells(stacks, total),
    h('td', {}, swatch(palette.colorOf(fn, type, total)), nameOf(fn)));
    return row;
  }
}
