// What there is to say about one frame, and to do with it.

import { changeOf, formatDelta, formatRatio, formatScaled, trendOf } from './change.js';
import { FRAME_TYPES } from './colors.js';
import { button, h } from './dom.js';
import { formatAmount, formatShare, plural } from './format.js';
import { sourceLink } from './links.js';
import { withItem } from './state.js';

/** @import { App } from './app.js' */
/** @import { Child } from './dom.js' */
/** @import { Fn } from './frames.js' */
/** @import { Amount, Stacks } from './stacks.js' */
/** @import { Tree, TreeNode } from './tree.js' */

const MOST_LINES = 5;

/**
 * How a node's width divides among its frames' lines or types, the largest share first.
 * @type {(tree: Tree, node: TreeNode, by: 'line' | 'type') => [number, number][]}
 */
export function splitOf(tree, node, by) {
  /** @type {Map<number, number>} */
  const shares = new Map();
  const keyOf = tree.stacks.table[by];
  const { width } = tree.stacks;
  for (let i = node.from; i < node.to && node.depth > 0; i++) {
    const stack = tree.order[i];
    const key = keyOf[tree.frameAt(stack, node.depth)];
    shares.set(key, (shares.get(key) ?? 0) + width[stack] / node.width);
  }
  return [...shares].filter(([key]) => by === 'type' || key > 0).sort((a, b) => b[1] - a[1]);
}

/** @type {(stacks: Stacks, amount: Amount) => Child[]} */
export function amountText(stacks, amount) {
  if (!stacks.isComparison) {
    return [h('b', { 'data-value': amount.after }, formatAmount(amount.after, stacks.unit)),
      ` · ${formatShare(amount.after / stacks.all.after)}`,
      stacks.unit !== 'samples' && ` · ${plural(amount.afterCount, 'sample')}`];
  }
  const change = changeOf(stacks, amount);
  return [`${formatScaled(change.before, stacks)} → ${formatScaled(change.after, stacks)} `,
    change.delta !== 0 && h('b', { class: trendOf(change) },
      `${formatDelta(change.delta, stacks)} (${formatRatio(change)})`),
    change.delta !== 0 && !change.isClear && ' within noise'];
}

/** @type {(tree: Tree, node: TreeNode) => Child[]} */
export function describeNode(tree, node) {
  const { stacks } = tree;
  const { fn } = node;
  /** @type {(name: string, ...value: Child[]) => HTMLElement} */
  const row = (name, ...value) => h('div', {}, h('dt', {}, name), h('dd', {}, ...value));
  /** @type {(split: [number, number][], text: (key: number) => string) => string} */
  const listed = (split, text) => split.slice(0, MOST_LINES)
    .map(([key, share]) => text(key) + (share < 0.9995 ? ` (${formatShare(share)})` : ''))
    .join(', ') + (split.length > MOST_LINES ? ', …' : '');
  const self = tree.selfOf(node);
  const lines = splitOf(tree, node, 'line');
  const blocked = tree.stacksOf(node).reduce((sum, stack) => sum + stacks.blocked[stack], 0);
  return [
    h('strong', {}, fn.name),
    h('dl', { class: 'pairs' },
      row('Total', ...amountText(stacks, node)),
      self.width > 0 && node.depth > 0 && row('Self', ...amountText(stacks, self)),
      stacks.isComparison && row('Samples', `${node.beforeCount} → ${node.afterCount}`),
      blocked > 0 && stacks.hasStates && row('Blocked', formatShare(blocked / (node.before + node.after))),
      fn.kind !== 'synthetic' && row('Kind', listed(splitOf(tree, node, 'type'), (type) => FRAME_TYPES[type][0])),
      lines.length > 0 && row(lines.length > 1 ? 'Lines' : 'Line', listed(lines, String)),
      fn.file && row('File', fn.file, fn.isGuess && ' (guessed from the class)'),
      fn.kind === 'native' && fn.group && row('Library', fn.group)),
  ];
}

/** @type {(app: App, fn: Fn, line: number) => Child[]} */
export function actionsFor(app, fn, line) {
  if (fn.id < 0) return [];
  const { state, report } = app.model;
  const link = sourceLink(report, fn, line);
  return [
    button('Copy name', () => app.copy(fn.name), { title: 'Key: c' }),
    button('Callers and callees', () => app.go({ view: 'callers', focus: fn.key }), { title: 'Key: f' }),
    button('Hide frame', () => app.go({ hide: withItem(state.hide, fn.key, true) }),
      { title: 'Its callees move to its caller. Key: h' }),
    button('Hide stacks', () => app.go({ drop: withItem(state.drop, fn.key, true) }),
      { title: 'Leave out every stack that has it. Key: x' }),
    link && h('a', {
      href: link, target: '_blank', rel: 'noopener noreferrer',
      title: fn.isGuess ? `${link}\nThe file is guessed from the class's name.` : link,
    }, fn.isGuess ? 'Source (guess)' : 'Source'),
  ];
}
