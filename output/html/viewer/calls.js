// The table of traced methods, above whichever view is on show.

import { PERCENTILE_ERROR, callsIn } from './call_totals.js';
import { moveAmongRows, nameOf } from './cells.js';
import { fill, h } from './dom.js';
import { formatAmount, formatCount, plural } from './format.js';
import { eventIn } from './rows.js';

/** @import { App } from './app.js' */
/** @import { MethodCalls, SliceCalls } from './call_totals.js' */
/** @import { Model } from './model.js' */

/** @type {[figure: keyof MethodCalls, title: string][]} */
const CALL_COLUMNS = [['calls', 'Calls'], ['total', 'Total'], ['p50', 'p50'], ['p99', 'p99'], ['max', 'Max']];
const MOST_METHODS = 500;

/** @type {(model: Model, parts: SliceCalls[]) => string[]} */
function caveatsOf({ slices }, parts) {
  const events = slices.flatMap(({ side }) => eventIn(side, 'trace') ?? []);
  const methods = parts.flatMap((part) => [...part.methods.values()]);
  const nested = parts.reduce((sum, part) => sum + part.nested, 0);
  return [
    parts.some((part) => part.ignoresRange) && 'p50, p99 and max are of the whole recording, not of the selected time.',
    parts.some((part) => part.ignoresFilters) && 'p50 and p99 do not follow the filters, for want of memory.',
    nested > 0 && `${plural(nested, 'call')} ran inside traced methods, so sums and widths count that time again.`,
    events.some(({ lengths }) => lengths?.hasThreshold) &&
      'Calls under their method’s threshold are in none of these figures.',
    events.some(({ dropped }) => dropped > 0) && 'Dropped calls are in no method’s figures, and may be the longest.',
    methods.some(({ max }) => max === null) && 'Percentiles and max need single calls, and some input has only totals.',
    methods.some(({ max, p50 }) => max !== null && p50 === null) && 'Some percentiles did not fit in memory.',
    methods.some(({ p50 }) => p50 !== null) && `Percentiles are within ${(100 * PERCENTILE_ERROR).toFixed(1)}%.`,
  ].flatMap((text) => text || []);
}

/**
 * In a comparison, before and after.
 * @type {(parts: SliceCalls[], name: string, figure: keyof MethodCalls) => HTMLElement}
 */
function callCell(parts, name, figure) {
  const isOfAllTime = parts[0].ignoresRange && figure !== 'calls' && figure !== 'total';
  const all = parts.map(({ methods }) => methods.get(name)?.[figure] ?? (figure === 'calls' ? 0 : null));
  const values = isOfAllTime ? [all.find((value) => value !== null) ?? null] : all;
  const texts = values.map((value) =>
    (value === null ? '–' : figure === 'calls' ? formatCount(value) : formatAmount(value, 'ns')));
  return h('td', {
    class: `number${isOfAllTime ? ' steady' : ''}${figure === 'total' ? ' wide-only' : ''}`,
    'data-value': values.at(-1) ?? '',
  }, texts.join(' → '));
}

export class CallsPanel {
  element = h('section', { class: 'calls', hidden: true });

  /** @type {(app: App, model: Model) => void} */
  render(app, model) {
    const { state, slices, stacks, found, memo } = model;
    const parts = state.event !== 'trace' ? []
      : memo.get('calls', [stacks], () => slices.map((slice) => callsIn(slice, state)));
    /** @type {Map<string, number>} */
    const sizes = new Map();
    for (const [name, { calls, total }] of parts.flatMap((part) => [...part.methods])) {
      sizes.set(name, (sizes.get(name) ?? 0) + (model.unit === 'samples' ? calls : total ?? 0));
    }
    this.element.hidden = sizes.size === 0;
    if (sizes.size === 0) return;

    const methods = [...sizes].sort((a, b) => b[1] - a[1] || (a[0] < b[0] ? -1 : 1))
      .flatMap(([name]) => stacks.table.byKey.get(name) ?? []);
    const matching = methods.filter((fn) => found?.matches[fn.id]);
    const listed = matching.length > 0 ? matching : methods;
    const rows = listed.slice(0, MOST_METHODS).map((fn, index) => {
      const open = () => app.go({ view: 'callers', focus: fn.key });
      const row = h('tr', {
        tabindex: index === 0 ? 0 : -1, 'data-key': `calls ${fn.key}`, onclick: open,
        onkeydown(event) {
          if (!moveAmongRows(event, row) && event.key === 'Enter') open();
        },
      }, ...CALL_COLUMNS.map(([figure]) => callCell(parts, fn.key, figure)), h('td', {}, nameOf(fn)));
      return row;
    });
    /** @param {string} figure */
    const narrowing = (figure) => (figure === 'total' ? ' wide-only' : '');
    const scrollTop = this.element.firstElementChild?.scrollTop ?? 0;
    const scroller = h('div', { class: 'scroller' }, h('table', { 'aria-label': 'Traced methods' },
      h('colgroup', {}, ...CALL_COLUMNS.map(([figure]) =>
        h('col', { class: (stacks.isComparison ? 'change' : 'amount') + narrowing(figure) })), h('col')),
      h('thead', {}, h('tr', {},
        ...CALL_COLUMNS.map(([figure, title]) => h('th', { class: `number${narrowing(figure)}` }, title)),
        h('th', {}, 'Traced method'))),
      h('tbody', {}, ...rows)));
    const more = listed.length - rows.length;
    fill(this.element, scroller, h('p', {}, more > 0 && `${plural(more, 'more method')}: search to find them. `,
      caveatsOf(model, parts).join(' ')));
    scroller.scrollTop = scrollTop;
  }
}
