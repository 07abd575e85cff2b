// Where a flame graph's frames go, and how they are painted.

import { changeOf, formatRatio } from './change.js';
import { cssColor } from './dom.js';
import { shortName } from './frames.js';

/** @import { Model } from './model.js' */
/** @import { Tree, TreeNode } from './tree.js' */

/** @typedef {{node: TreeNode | null, x: number, w: number}} Box With no node: many narrow frames. */

export const ROW_HEIGHT = 18;
const NARROWEST_FRAME = 1.5;
const NARROWEST_LABEL = 26;
const FEWEST_LETTERS = 3;
const LABEL_MARGIN = 4;

/**
 * The boxes at each depth, from left to right. The zoomed node and its ancestors fill the width.
 * @type {(tree: Tree, zoomed: TreeNode, width: number, minPercent: number) => Box[][]}
 */
export function layOut(tree, zoomed, width, minPercent) {
  /** @type {Box[][]} */
  const rows = [];
  for (let node = /** @type {TreeNode | null} */ (zoomed); node; node = node.parent) {
    rows.push([{ node, x: 0, w: width }]);
  }
  rows.reverse();
  const scale = width / zoomed.width;
  const narrowest = Math.max(NARROWEST_FRAME, (width * minPercent) / 100);
  for (let depth = zoomed.depth; depth < rows.length; depth++) {
    /** @type {Box[]} */
    const next = [];
    for (const parent of rows[depth]) {
      let { x } = parent;
      let rest = 0;
      for (const node of parent.node ? tree.childrenOf(parent.node) : []) {
        const w = node.width * scale;
        if (w >= narrowest) {
          next.push({ node, x, w });
          x += w;
        } else {
          rest += w;
        }
      }
      // Left blank, their place would read as the parent's own time.
      if (rest >= 1) next.push({ node: null, x, w: rest });
    }
    if (next.length > 0) rows.push(next);
  }
  return rows;
}

/**
 * Empty if too little of it would be left.
 * @type {(pen: CanvasRenderingContext2D, text: string, room: number) => string}
 */
function cutToFit(pen, text, room) {
  // No letter is narrower than three pixels, so the rest of a long name need not be measured.
  let label = text.slice(0, Math.max(0, room / 3) + 1);
  for (let width; (width = pen.measureText(label).width) > room;) {
    const letters = Math.min(label.length - 2, Math.floor((label.length * room) / width) - 1);
    if (letters < FEWEST_LETTERS) return '';
    label = `${label.slice(0, letters).replace(/[\ud800-\udbff]$/, '')}…`;
  }
  return label;
}

/**
 * As room runs out, a name loses its package, then its class, and last the end of the method.
 * @type {(pen: CanvasRenderingContext2D, node: TreeNode, room: number) => string}
 */
function labelFor(pen, { fn }, room) {
  if (fn.name.length <= room / 3 && pen.measureText(fn.name).width <= room) return fn.name;
  const short = shortName(fn);
  const separator = fn.kind === 'java' ? '.' : '::';
  const at = short.lastIndexOf(separator, short.search(/\(|$/));
  if (at <= 0) return cutToFit(pen, short, room);
  const method = short.slice(at + separator.length);
  const owner = cutToFit(pen, short.slice(0, at), room - pen.measureText(separator + method).width);
  if (!owner) return cutToFit(pen, method, room);
  return owner + (owner.endsWith('…') ? '' : separator) + method;
}

/** @param {CanvasRenderingContext2D} pen */
function hatching(pen) {
  const tile = new OffscreenCanvas(6, 6);
  const tilePen = /** @type {OffscreenCanvasRenderingContext2D} */ (tile.getContext('2d'));
  tilePen.fillStyle = cssColor('hatch');
  for (let i = 0; i < 6; i++) tilePen.fillRect(i, 5 - i, 1, 1);
  return pen.createPattern(tile, 'repeat') ?? '';
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {Model} model
 * @param {[y: number, boxes: Box[]][]} rows Those on the screen.
 */
export function paintFrames(pen, { stacks, palette, found, zoomed }, rows) {
  const [frameText, pageText, matchColor, restColor] = ['frame-text', 'text', 'match', 'rest'].map(cssColor);
  const hatch = hatching(pen);
  const height = ROW_HEIGHT - 1;
  for (const [y, boxes] of rows) {
    for (const box of boxes) {
      const { node } = box;
      const x = Math.round(box.x);
      const w = Math.max(1, Math.round(box.x + box.w) - x - (box.w >= 3 ? 1 : 0));
      const isMatch = node && found?.matches[node.fn.id] === 1;
      const isFaint = !isMatch && (found !== null || (node && node.depth < zoomed.depth));
      pen.globalAlpha = isFaint ? 0.36 : 1;
      pen.fillStyle = !node ? restColor : isMatch && !stacks.isComparison ? matchColor
        : palette.colorOf(node.fn, node.type, node);
      pen.fillRect(x, y, w, height);
      if (!node) continue;
      const change = stacks.isComparison ? changeOf(stacks, node) : null;
      if (change?.isClear && change.after === 0) {
        pen.fillStyle = hatch;
        pen.fillRect(x, y, w, height);
      }
      if (w < NARROWEST_LABEL) continue;
      pen.globalAlpha = isFaint ? 0.75 : 1;
      pen.fillStyle = isFaint || stacks.isComparison ? pageText : frameText;
      let room = w - 2 * LABEL_MARGIN;
      // A change is told in words too, not by colour alone.
      if (change?.isClear && room > 90) {
        const ratio = formatRatio(change);
        room -= pen.measureText(ratio).width + LABEL_MARGIN;
        pen.fillText(ratio, x + 2 * LABEL_MARGIN + room, y + ROW_HEIGHT / 2);
      }
      pen.fillText(labelFor(pen, node, room), x + LABEL_MARGIN, y + ROW_HEIGHT / 2);
    }
  }
  pen.globalAlpha = 1;
}
