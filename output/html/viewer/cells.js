// The cells that the table and the trees have in common.

import { changeOf, formatDelta, formatRatio, formatScaled, trendOf } from './change.js';
import { h } from './dom.js';
import { formatAmount, formatShare, plural } from './format.js';
import { shortName } from './frames.js';

/** @import { Fn } from './frames.js' */
/** @import { Amount, Stacks } from './stacks.js' */

/**
 * The amount and its share; or in a comparison, before and after, and the change.
 * @type {(stacks: Stacks, amount: Amount) => HTMLElement[]}
 */
export function amountCells(stacks, amount) {
  const isBlank = amount.beforeCount + amount.afterCount === 0;
  if (stacks.isComparison) {
    const change = changeOf(stacks, amount);
    const sides = [change.before, change.after].map((value) => formatScaled(value, stacks));
    return [
      h('td', { class: 'number wide-only', 'data-before': amount.before, 'data-value': amount.after },
        !isBlank && sides.join(' → ')),
      h('td', { class: `number ${trendOf(change)}`, title: !change.isClear && 'Within sampling noise' },
        !isBlank && formatDelta(change.delta, stacks), h('small', {}, formatRatio(change))),
    ];
  }
  const share = amount.after / stacks.all.after;
  const bar = h('td', { class: 'number bar' }, !isBlank && formatShare(share));
  bar.style.setProperty('--share', `${100 * share}%`);
  return [
    h('td', { class: 'number wide-only', 'data-value': amount.after, title: plural(amount.afterCount, 'sample') },
      !isBlank && formatAmount(amount.after, stacks.unit)),
    bar,
  ];
}

/** @type {(stacks: Stacks) => HTMLElement} */
export function amountColumns({ isComparison }) {
  const pair = () => [h('col', { class: isComparison ? 'wide-only sides' : 'wide-only amount' }),
    h('col', { class: isComparison ? 'change' : 'amount' })];
  return h('colgroup', {}, ...pair(), ...pair(), h('col'));
}

/**
 * With its package or library set back.
 * @param {Fn} fn
 */
export function nameOf(fn) {
  const short = shortName(fn);
  return h('span', { class: 'name', title: fn.name, 'data-name': fn.key },
    h('span', { class: 'package' }, fn.name.slice(0, -short.length)), short,
    (fn.kind === 'kernel' || (fn.kind === 'native' && !fn.name.startsWith(fn.group))) &&
      h('small', {}, fn.kind === 'kernel' ? 'kernel' : fn.group));
}

/**
 * Moves the focus to the row above or below. Returns whether the key was one that does.
 * @type {(event: KeyboardEvent, row: Element) => boolean}
 */
export function moveAmongRows(event, row) {
  if (event.key !== 'ArrowUp' && event.key !== 'ArrowDown') return false;
  event.preventDefault();
  const next = event.key === 'ArrowUp' ? row.previousElementSibling : row.nextElementSibling;
  if (next instanceof HTMLElement) next.focus();
  return true;
}
