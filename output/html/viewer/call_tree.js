// A tree as rows that open and close: the whole call tree, or one function's callers or callees.

import { amountCells, amountColumns, moveAmongRows, nameOf } from './cells.js';
import { button, fill, h, swatch } from './dom.js';
import { formatCount } from './format.js';

/** @import { App } from './app.js' */
/** @import { Tree, TreeNode } from './tree.js' */

const CHILDREN_AT_A_TIME = 50;
// A node opens together with a child that has this much of it, and so on down.
const DOMINANT_SHARE = 0.5;
const MOST_OPENED_AT_ONCE = 100;

export class CallTree {
  element = h('div', { class: 'scroller' });
  // How many of its children each open node shows.
  /** @type {Map<TreeNode, number>} */
  open = new Map();
  /** @type {TreeNode | null} */
  top = null;

  /**
   * @param {App} app
   * @param {string} title
   * @param {boolean} opensDeep Whether it starts open along its widest path, or by one level.
   */
  constructor(app, title, opensDeep) {
    this.app = app;
    this.title = title;
    this.opensDeep = opensDeep;
  }

  /** @type {(tree: Tree, top: TreeNode) => void} */
  show(tree, top) {
    if (top !== this.top) {
      this.top = top;
      this.open.clear();
      this.open.set(top, CHILDREN_AT_A_TIME);
      if (this.opensDeep) this.#openFrom(tree, top);
    }
    /** @type {HTMLElement[]} */
    const rows = [];
    // A line of calls with no fork is not indented further, or deep stacks would leave the window.
    /** @type {([TreeNode, number] | HTMLElement)[]} */
    const pending = [[top, 0]];
    for (let next; (next = pending.pop());) {
      if (!Array.isArray(next)) {
        rows.push(next);
        continue;
      }
      const [node, indent] = next;
      rows.push(this.#row(tree, top, node, indent));
      const shown = this.open.get(node) ?? 0;
      const children = shown > 0 ? tree.childrenOf(node) : [];
      const isLine = children.length === 1 && (node === top || node.parent?.children?.length === 1);
      if (children.length > shown) pending.push(this.#moreRow(tree, top, node, children.length - shown));
      for (const child of children.slice(0, shown).reverse()) pending.push([child, indent + (isLine ? 0 : 1)]);
    }
    const { isComparison } = tree.stacks;
    const heading = ['Total', 'Self'].flatMap((label) => [
      h('th', { class: 'number wide-only' }, label),
      h('th', { class: 'number' }, `${label} ${isComparison ? 'change' : '%'}`)]);
    fill(this.element, h('table', { role: 'treegrid', 'aria-label': this.title }, amountColumns(tree.stacks),
      h('thead', {}, h('tr', {}, ...heading, h('th', {}, this.title))), h('tbody', {}, ...rows)));
  }

  /** @type {(tree: Tree, first: TreeNode) => void} */
  #openFrom(tree, first) {
    for (let node = first, opened = 0; opened < MOST_OPENED_AT_ONCE; opened++) {
      this.open.set(node, CHILDREN_AT_A_TIME);
      const [widest] = tree.childrenOf(node);
      if (!widest || widest.width < DOMINANT_SHARE * node.width) return;
      node = widest;
    }
  }

  /** @type {(tree: Tree, top: TreeNode, node: TreeNode, rest: number) => HTMLElement} */
  #moreRow(tree, top, node, rest) {
    const showMore = () => {
      this.open.set(node, 4 * (this.open.get(node) ?? 0));
      this.show(tree, top);
    };
    return h('tr', { tabindex: -1 }, h('td', { class: 'wide-only' }), h('td'), h('td', { class: 'wide-only' }), h('td'),
      h('td', {}, button(`${formatCount(rest)} more under ${node.fn.name}`, showMore, { class: 'link' })));
  }

  /** @type {(tree: Tree, top: TreeNode, node: TreeNode, indent: number) => HTMLElement} */
  #row(tree, top, node, indent) {
    const { app } = this;
    const { palette, found } = app.model;
    const canOpen = tree.childrenOf(node).length > 0;
    const isOpen = this.open.has(node);
    const toggle = () => {
      if (!this.open.delete(node)) this.#openFrom(tree, node);
      this.show(tree, top);
    };
    const label = h('td', { class: found?.matches[node.fn.id] === 1 && 'match' },
      h('span', { class: 'twisty' }), swatch(palette.colorOf(node.fn, node.type, node)), nameOf(node.fn));
    label.style.paddingLeft = `${8 + 12 * indent}px`;
    const row = h('tr', {
      tabindex: node === top ? 0 : -1, 'data-key': `node ${node.address}`,
      'aria-level': node.depth - top.depth + 1, 'aria-expanded': canOpen ? isOpen : undefined,
      onclick: toggle, onfocus: () => app.select(tree, node),
      oncontextmenu(event) {
        event.preventDefault();
        app.select(tree, node);
        app.showActions(event);
      },
      onkeydown(event) {
        if (!moveAmongRows(event, row) && ['Enter', isOpen ? 'ArrowLeft' : 'ArrowRight'].includes(event.key)) toggle();
      },
    }, ...amountCells(tree.stacks, node), ...amountCells(tree.stacks, tree.selfOf(node)), label);
    return row;
  }
}
