// The menu that filters by thread, process and label.

import { button, checkbox, fill, h } from './dom.js';
import { formatShare } from './format.js';
import { eventIn, labelKeys, processKey } from './rows.js';
import { withItem } from './state.js';

/** @import { App } from './app.js' */
/** @import { Model } from './model.js' */

/** @typedef {'thread' | 'process' | 'label'} Facet */

/** @type {[Facet, string][]} */
export const FACETS = [['process', 'Processes'], ['label', 'Labels'], ['thread', 'Threads']];
const MOST_CHOICES = 200;

/**
 * "main tid=4242" for the thread "[main tid=4242]".
 * @type {(facet: Facet, key: string) => string}
 */
export const facetText = (facet, key) => (facet === 'thread' ? key.replace(/^\[(.*)\]$/, '$1') : key);

/**
 * Each value's share of the whole event, the largest first.
 * @type {(model: Model) => Record<Facet, [string, number][]>}
 */
function choicesOf({ report, state, unit }) {
  /** @type {Record<Facet, Map<string, number>>} */
  const sums = { thread: new Map(), process: new Map(), label: new Map() };
  /** @type {<Key>(map: Map<Key, number>, key: Key, value: number) => unknown} */
  const add = (map, key, value) => map.set(key, (map.get(key) ?? 0) + value);
  let all = 0;
  for (const side of report.sides) {
    const rows = eventIn(side, state.event)?.rows;
    const processes = side.processes.length;
    /** @type {Map<number, number>} */
    const byLabelsAndProcess = new Map();
    rows?.[unit === 'samples' ? 'count' : 'weight'].forEach((value, row) => {
      all += value;
      add(sums.thread, side.threads[rows.thread[row]].frame, value);
      add(byLabelsAndProcess, rows.labels[row] * processes + rows.process[row], value);
    });
    for (const [pair, value] of byLabelsAndProcess) {
      add(sums.process, processKey(side.processes[pair % processes]), value);
      for (const key of labelKeys(side, pair % processes, Math.floor(pair / processes))) add(sums.label, key, value);
    }
  }
  /** @type {(facet: Facet) => [string, number][]} */
  const ranked = (facet) => [...sums[facet]].sort((a, b) => b[1] - a[1]).map(([key, sum]) => [key, sum / all]);
  // What every sample has tells none of them apart.
  /** @type {(choice: [string, number]) => boolean} */
  const divides = ([, share]) => share < 1 - 1e-12;
  return {
    thread: ranked('thread'), process: ranked('process').filter(divides), label: ranked('label').filter(divides),
  };
}

export class FilterMenu {
  query = h('input', { type: 'search', placeholder: 'Find a thread, process or label', 'aria-label': 'Find a filter' });
  list = h('div', { class: 'choices' });
  element = h('div', { class: 'filters' }, this.query, this.list);

  /** @param {App} app */
  constructor(app) {
    this.app = app;
    this.query.addEventListener('input', () => this.render(app.model));
  }

  /** @param {Model} model */
  render(model) {
    const { report, state, unit, memo } = model;
    const choices = memo.get('choices', [report, state.event, unit], () => choicesOf(model));
    const query = this.query.value.toLowerCase();
    const sections = FACETS.flatMap(([facet, title]) => {
      const found = choices[facet].filter(([key]) => key.toLowerCase().includes(query));
      if (found.length === 0) return [];
      /** @param {string[]} keys */
      const choose = (keys) => this.app.update({ [facet]: keys });
      return h('section', {},
        h('h3', {}, title, query && button(`Keep these ${found.length}`,
          () => choose(found.map(([key]) => key)), { class: 'link', 'data-key': `all ${facet}` })),
        ...found.slice(0, MOST_CHOICES).map(([key, share]) => h('div', { class: 'choice' },
          checkbox(facetText(facet, key), state[facet].includes(key),
            (isOn) => choose(withItem(state[facet], key, isOn))),
          h('small', {}, formatShare(share)))),
        found.length > MOST_CHOICES && h('p', {}, `${found.length - MOST_CHOICES} more: type to find them.`));
    });
    const { scrollTop } = this.list;
    fill(this.list, ...sections, sections.length === 0 && h('p', {}, 'Nothing matches.'));
    this.list.scrollTop = scrollTop;
  }
}
