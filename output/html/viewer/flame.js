// The flame graph. Its canvas is only as tall as the window, and is repainted as it scrolls.

import { h, prepareCanvas } from './dom.js';
import { ROW_HEIGHT, layOut, paintFrames } from './flame_layout.js';
import { plural } from './format.js';
import { describeNode } from './frame_details.js';

/** @import { App } from './app.js' */
/** @import { Box } from './flame_layout.js' */
/** @import { Model } from './model.js' */
/** @import { TreeNode } from './tree.js' */

const ANCESTORS_IN_SIGHT = 3;

export class FlameGraph {
  canvas = h('canvas');
  hoverMark = h('div', { class: 'mark', hidden: true });
  cursorMark = h('div', { class: 'mark cursor', hidden: true });
  beyond = h('div', { class: 'beyond' });
  sheet = h('div', {}, h('div', { class: 'window' }, this.canvas, this.hoverMark, this.cursorMark, this.beyond));
  element = h('div', {
    class: 'flame', tabindex: 0, role: 'application',
    'aria-label': 'Flame graph. Arrows move between frames, Enter zooms, Escape resets.',
  }, this.sheet);
  /** @type {Box[][]} */
  rows = [];
  // How far it is scrolled from the root, whichever end that is at.
  offset = 0;
  /** @type {TreeNode | null} */
  zoomed = null;
  // A frame that is clicked stays under the pointer, if that leaves room for what it calls.
  /** @type {TreeNode | null} */
  clicked = null;

  /** @param {App} app */
  constructor(app) {
    this.app = app;
    const { canvas, element } = this;
    element.addEventListener('scroll', () => {
      const offset = this.#flipScroll(element.scrollTop);
      if (Math.abs(offset - this.offset) < 1) return;
      this.offset = offset;
      this.#paint();
    });
    canvas.addEventListener('mousemove', (event) => this.#hover(event));
    canvas.addEventListener('mouseleave', () => this.#hover(null));
    canvas.addEventListener('click', (event) => {
      const node = this.#nodeAt(event);
      if (node) this.#zoomTo(node);
    });
    canvas.addEventListener('contextmenu', (event) => {
      const node = this.#nodeAt(event);
      if (!node || node.depth === 0) return;
      event.preventDefault();
      this.#moveTo(node);
      app.showActions(event);
    });
    element.addEventListener('keydown', (event) => this.onKey(event));
  }

  /** @param {Model} model */
  render({ tree, zoomed, state }) {
    const { clientWidth, clientHeight } = this.element;
    this.rows = layOut(tree, zoomed, clientWidth, state.minWidth);
    const overflow = this.rows.length * ROW_HEIGHT - clientHeight;
    const hasRoom = overflow <= this.offset || zoomed.depth * ROW_HEIGHT - this.offset < clientHeight / 2;
    if (zoomed !== this.zoomed && !(zoomed === this.clicked && hasRoom)) {
      this.offset = Math.max(0, Math.min(overflow, (zoomed.depth - ANCESTORS_IN_SIGHT) * ROW_HEIGHT));
    }
    this.zoomed = zoomed;
    this.clicked = null;
    this.#scrollTo(this.offset);
    this.#hover(null);
  }

  /**
   * From `scrollTop` to an offset, or back.
   * @param {number} position
   */
  #flipScroll(position) {
    const { scrollHeight, clientHeight } = this.element;
    return this.app.state.icicle ? position : scrollHeight - clientHeight - position;
  }

  /** @param {number} offset */
  #scrollTo(offset) {
    const { element } = this;
    this.offset = offset;
    this.sheet.style.height = `${Math.max(this.rows.length * ROW_HEIGHT, offset + element.clientHeight)}px`;
    this.#paint();
    element.scrollTop = this.#flipScroll(offset);
  }

  /** @param {number} depth */
  #topOf(depth) {
    const fromRoot = depth * ROW_HEIGHT - Math.round(this.offset);
    return this.app.state.icicle ? fromRoot : this.element.clientHeight - ROW_HEIGHT - fromRoot;
  }

  #paint() {
    const { clientWidth, clientHeight } = this.element;
    const first = Math.max(0, Math.floor(this.offset / ROW_HEIGHT));
    const visible = this.rows.slice(first, first + Math.ceil(clientHeight / ROW_HEIGHT) + 1);
    paintFrames(prepareCanvas(this.canvas, clientWidth, clientHeight), this.app.model,
      visible.map((boxes, index) => [this.#topOf(first + index), boxes]));
    const { icicle } = this.app.state;
    const unseen = this.rows.length - Math.round((this.offset + clientHeight) / ROW_HEIGHT);
    this.beyond.hidden = unseen <= 0;
    this.beyond.classList.toggle('below', icicle);
    this.beyond.textContent = `${icicle ? '↓' : '↑'} ${plural(unseen, 'more row')}`;
    const { node } = this.app.selected;
    this.#mark(this.cursorMark, node?.depth ? node : null);
  }

  /** @type {(mark: HTMLElement, node: TreeNode | null) => void} */
  #mark(mark, node) {
    const box = node && this.rows[node.depth]?.find((candidate) => candidate.node === node);
    mark.hidden = !box;
    if (!node || !box) return;
    const left = Math.round(box.x);
    const width = Math.max(2, Math.round(box.x + box.w) - left - 1);
    Object.assign(mark.style, { left: `${left}px`, top: `${this.#topOf(node.depth)}px`, width: `${width}px` });
  }

  /** @param {MouseEvent} event */
  #boxAt({ clientX, clientY }) {
    const { left, top, bottom } = this.canvas.getBoundingClientRect();
    const fromRoot = (this.app.state.icicle ? clientY - top : bottom - clientY - 1) + this.offset;
    const x = clientX - left;
    return this.rows[Math.floor(fromRoot / ROW_HEIGHT)]?.find((box) => x >= box.x && x < box.x + box.w);
  }

  /** @param {MouseEvent} event */
  #nodeAt(event) {
    return this.#boxAt(event)?.node ?? null;
  }

  /** @param {MouseEvent | null} event */
  #hover(event) {
    const { tooltip, model } = this.app;
    const box = event && this.#boxAt(event);
    const node = box?.node ?? null;
    this.#mark(this.hoverMark, node);
    this.canvas.style.cursor = node ? 'pointer' : '';
    if (!event || !box) return tooltip.hide();
    tooltip.show(event, ...node ? model.memo.get('hover', [node], () => describeNode(model.tree, node))
      : ['Frames too narrow to draw. Zoom in on their parent to see them.']);
  }

  /** @param {TreeNode} node */
  #zoomTo(node) {
    this.clicked = node;
    this.app.go({ zoom: this.app.model.tree.remember(node) });
  }

  /** @param {TreeNode} node */
  #moveTo(node) {
    this.app.select(this.app.model.tree, node);
    const near = node.depth * ROW_HEIGHT;
    this.#scrollTo(Math.max(near + ROW_HEIGHT - this.element.clientHeight, Math.min(this.offset, near)));
  }

  /** @param {KeyboardEvent} event */
  onKey(event) {
    const { state, model, selected } = this.app;
    const node = selected.node ?? model.zoomed;
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    if (event.key === 'Enter') return this.#zoomTo(node);
    if (!event.key.startsWith('Arrow')) return;
    event.preventDefault();
    /** @param {number} depth */
    const nodesAt = (depth) => this.rows[depth]?.flatMap((box) => box.node ?? []) ?? [];
    const row = nodesAt(node.depth);
    const next = {
      ArrowLeft: row[row.indexOf(node) - 1],
      ArrowRight: row[row.indexOf(node) + 1],
      [state.icicle ? 'ArrowUp' : 'ArrowDown']: node.parent,
      [state.icicle ? 'ArrowDown' : 'ArrowUp']: nodesAt(node.depth + 1).find((child) => child.parent === node),
    }[event.key];
    if (next) this.#moveTo(next);
  }
}
