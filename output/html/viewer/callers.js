// One function, with all that calls it and all that it calls.

import { CallTree } from './call_tree.js';
import { h } from './dom.js';
import { Tree } from './tree.js';

/** @import { App } from './app.js' */
/** @import { Model } from './model.js' */

export class CallersView {
  /** @param {App} app */
  constructor(app) {
    this.app = app;
    this.callers = new CallTree(app, 'Called by', false);
    this.callees = new CallTree(app, 'Calls', false);
    this.element = h('div', { class: 'callers' }, this.callers.element, this.callees.element);
  }

  /**
   * Until the reader chooses a function, it is the one with the most self.
   * @param {Model} model
   */
  render({ totals, stacks, state, memo }) {
    if (totals.length === 0) return;
    const { fn } = totals.find((row) => row.fn.key === state.focus) ??
      totals.reduce((most, row) => (row.self.width > most.self.width ? row : most));
    const trees = memo.get('callers', [stacks, fn],
      () => [true, false].map((isReversed) => new Tree(stacks, isReversed, fn)));
    const tops = trees.map((tree) => tree.childrenOf(tree.root)[0]);
    if (tops[1] !== this.callees.top || this.app.selected.fn.id < 0) this.app.select(trees[1], tops[1]);
    this.callers.show(trees[0], tops[0]);
    this.callees.show(trees[1], tops[1]);
  }
}
