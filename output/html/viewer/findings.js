// The ranked list beside a comparison's flame graph.

import { changeOf, formatDelta, formatRatio, formatScaled } from './change.js';
import { fill, h } from './dom.js';
import { shortName } from './frames.js';

/** @import { App } from './app.js' */
/** @import { Finding } from './decode.js' */
/** @import { Unit } from './format.js' */
/** @import { Model } from './model.js' */

/**
 * @typedef {object} Ranking
 * @property {string} title
 * @property {string} method
 * @property {{basis: string, unit: Unit}} how
 * @property {Omit<Finding, 'share'>[]} findings
 * @property {string} whenEmpty
 */

const MOST_FINDINGS = 50;

/**
 * What `prof diff` found, unless the reader has narrowed the stacks that it was about.
 * @type {(model: Model) => Ranking | null}
 */
function storedRanking({ report, state, event }) {
  const stored = report.diff?.events.find(({ kind }) => kind === state.event);
  const isNarrowed = [state.thread, state.process, state.label, state.hide, state.drop].some((list) => list.length > 0);
  if (!stored || !event || isNarrowed) return null;
  return {
    title: 'What changed',
    method: ['Ranked by prof diff.', ...report.diff?.notes ?? []].join(' '),
    how: { basis: stored.basis, unit: event.unit },
    findings: stored.findings,
    whenEmpty: stored.tooLittleData ? 'There are too few samples to tell.' : 'No function changed by more than noise.',
  };
}

/** @type {(model: Model) => Ranking} */
function ownRanking({ totals, stacks }) {
  const changes = totals.map(({ fn, self }) => ({ fn, ...changeOf(stacks, self) }))
    .filter(({ isClear }) => isClear).sort((a, b) => Math.abs(b.delta) - Math.abs(a.delta));
  return {
    title: 'Largest changes in self',
    method: 'Beyond three standard deviations of the sample counts. prof diff also weighs how a side varies over time.',
    how: stacks,
    findings: changes.map(({ fn, before, after }) =>
      ({ name: fn.key, isOwn: false, callers: [], mostlyIn: '', amount: [before, after], grew: after > before })),
    whenEmpty: 'No function’s own amount changed by more than sampling noise.',
  };
}

export class FindingList {
  element = h('aside', { class: 'findings', 'aria-label': 'What changed' });

  /** @type {(app: App, model: Model) => void} */
  render(app, model) {
    const { title, method, how, findings, whenEmpty } = storedRanking(model) ??
      model.memo.get('ranking', [model.stacks], () => ownRanking(model));
    /** @param {string} key */
    const brief = (key) => {
      const fn = model.stacks.table.byKey.get(key);
      return fn ? shortName(fn) : key;
    };
    const items = findings.slice(0, MOST_FINDINGS).map(({ name, isOwn, callers, mostlyIn, amount, grew }) => {
      const [before, after] = amount;
      const isChosen = model.state.search === name;
      return h('li', {}, h('button', {
        type: 'button', title: name, 'data-key': name, 'aria-pressed': isChosen,
        onclick: () => app.go({ search: isChosen ? '' : name, regex: false, zoom: '' }),
      },
      h('b', { class: grew ? 'grew' : 'shrank' }, `${grew ? '▲' : '▼'} ${formatDelta(after - before, how)}`),
      h('small', {}, `${formatScaled(before, how)} → ${formatScaled(after, how)} (${formatRatio({ before, after })})`),
      h('span', { class: 'name' }, brief(name), isOwn && h('small', {}, 'its own part')),
      callers.length > 0 && h('small', { class: 'cause' }, `from ${callers.slice(0, 2).map(brief).join(' ← ')}`),
      mostlyIn && h('small', { class: 'cause' }, `mostly in ${brief(mostlyIn)}`)));
    });
    fill(this.element, h('h2', {}, title), items.length > 0 ? h('ol', {}, ...items) : h('p', {}, whenEmpty),
      h('p', { class: 'method' }, method));
  }
}
