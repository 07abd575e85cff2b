// Stacks merged into a tree. A node's children are worked out when first asked for, so the cost
// follows what is on show, not the size of the profile.

import { TYPE_COUNT, TYPE_SYNTHETIC } from './frames.js';
import { Amount } from './stacks.js';

/** @import { Fn } from './frames.js' */
/** @import { Stacks } from './stacks.js' */

/** @type {Fn} */
const EVERYTHING = {
  id: -1, key: 'all', name: 'all', kind: 'synthetic', group: '', file: '', isGuess: false, hash: 0,
};

/** @type {(path: number, fn: Fn) => number} */
function extendPath(path, fn) {
  const mixed = Math.imul(path ^ fn.hash, 0x9e3779b1);
  return mixed ^ (mixed >>> 15);
}

/** @type {(depth: number, path: number) => string} */
const addressOf = (depth, path) => (depth === 0 ? '' : `${depth}.${(path >>> 0).toString(36)}`);

export class TreeNode extends Amount {
  // Its stacks are those of `Tree.order` from here up to `to`.
  from = 0;
  to = 0;
  /** @type {TreeNode[] | null} */
  children = null;
  // The frame type that has most of its width.
  type = TYPE_SYNTHETIC;

  /**
   * @param {Fn} fn
   * @param {TreeNode | null} parent
   */
  constructor(fn, parent) {
    super();
    this.fn = fn;
    this.parent = parent;
    /** @type {number} */
    this.depth = parent ? parent.depth + 1 : 0;
    /** @type {number} */
    this.path = parent ? extendPath(parent.path, fn) : 0;
  }

  /** Short, and the same wherever the same calls lead to it. */
  get address() {
    return addressOf(this.depth, this.path);
  }
}

export class Tree {
  root = new TreeNode(EVERYTHING, null);
  /** @type {Map<string, TreeNode>} */
  #visited = new Map();

  /**
   * @param {Stacks} stacks
   * @param {boolean} isReversed Whether children are callers.
   * @param {Fn} [start] Keeps only stacks with this function, from its innermost frame on.
   */
  constructor(stacks, isReversed, start) {
    this.stacks = stacks;
    this.isReversed = isReversed;
    this.step = isReversed ? -1 : 1;
    // For each stack, the index in `frames` of its first level, and its number of levels.
    this.origin = new Int32Array(stacks.size);
    this.levels = new Int32Array(stacks.size);
    this.order = new Int32Array(stacks.size);
    // Room to work in.
    this.spare = new Int32Array(stacks.size);
    this.childAt = new Int32Array(stacks.size);
    this.childOfFn = new Int32Array(stacks.table.functions.length).fill(-1);
    for (let stack = 0; stack < stacks.size; stack++) {
      const begin = stacks.begin[stack];
      const end = stacks.begin[stack + 1];
      let at = isReversed || start ? end - 1 : begin;
      while (start && at >= begin && stacks.table.fn[stacks.frames[at]] !== start.id) at--;
      if (start && at < begin) continue;
      this.origin[stack] = at;
      this.levels[stack] = isReversed ? at + 1 - begin : end - at;
      this.order[this.root.to++] = stack;
      this.root.add(stacks, stack);
    }
  }

  /**
   * Depth 1 is a stack's first level.
   * @type {(stack: number, depth: number) => number}
   */
  frameAt(stack, depth) {
    return this.stacks.frames[this.origin[stack] + (depth - 1) * this.step];
  }

  /** @type {(stack: number, depth: number) => Fn} */
  #fnAt(stack, depth) {
    const { functions, fn } = this.stacks.table;
    return functions[fn[this.frameAt(stack, depth)]];
  }

  /** @param {TreeNode} node */
  stacksOf(node) {
    return this.order.subarray(node.from, node.to);
  }

  /**
   * The widest first.
   * @type {(node: TreeNode) => TreeNode[]}
   */
  childrenOf(node) {
    if (node.children) return node.children;
    const { stacks, order, levels, childOfFn, childAt } = this;
    const { functions, fn: fnOf, type: typeOf } = stacks.table;
    const depth = node.depth + 1;
    /** @type {TreeNode[]} */
    const children = [];
    // For each child, its width by frame type.
    /** @type {number[]} */
    const typeWidths = [];
    // In a loop of its own, the processor can wait for many of these scattered reads at once.
    for (let i = node.from; i < node.to; i++) {
      childAt[i] = levels[order[i]] < depth ? -1 : this.frameAt(order[i], depth);
    }
    for (let i = node.from; i < node.to; i++) {
      const frame = childAt[i];
      if (frame < 0) continue;
      const fn = fnOf[frame];
      if (childOfFn[fn] < 0) {
        childOfFn[fn] = children.push(new TreeNode(functions[fn], node)) - 1;
        for (let type = 0; type < TYPE_COUNT; type++) typeWidths.push(0);
      }
      const index = childAt[i] = childOfFn[fn];
      children[index].add(stacks, order[i]);
      children[index].to++;
      typeWidths[index * TYPE_COUNT + typeOf[frame]] += stacks.width[order[i]];
    }
    children.forEach((child, index) => {
      childOfFn[child.fn.id] = -1;
      const first = index * TYPE_COUNT;
      for (let type = 0; type < TYPE_COUNT; type++) {
        if (typeWidths[first + type] > typeWidths[first + child.type]) child.type = type;
      }
    });
    this.#gather(node, children);
    return (node.children = children.sort((a, b) => b.width - a.width || a.fn.hash - b.fn.hash));
  }

  /**
   * Moves each child's stacks together, and those that end at the node last. Until now, a child's
   * `to` is its number of stacks.
   * @type {(node: TreeNode, children: TreeNode[]) => void}
   */
  #gather({ from, to }, children) {
    const { order, spare, childAt } = this;
    let next = from;
    for (const child of children) {
      const size = child.to;
      child.from = child.to = next;
      next += size;
    }
    for (let i = from; i < to; i++) spare[i] = order[i];
    for (let i = from; i < to; i++) order[childAt[i] < 0 ? next++ : children[childAt[i]].to++] = spare[i];
  }

  /**
   * The part in which the node's frame is the leaf.
   * @param {TreeNode} node
   */
  selfOf(node) {
    const self = new Amount();
    for (const stack of this.stacksOf(node)) {
      const leaf = this.stacks.begin[stack + 1] - 1;
      if (this.origin[stack] + (node.depth - 1) * this.step === leaf) self.add(this.stacks, stack);
    }
    return self;
  }

  /**
   * Returns the node's address, which `find` then knows without a search.
   * @param {TreeNode} node
   */
  remember(node) {
    this.#visited.set(node.address, node);
    return node.address;
  }

  /**
   * The root, if no node has the address.
   * @param {string} address
   */
  find(address) {
    const node = this.#visited.get(address) ?? this.#search(address);
    this.#visited.set(address, node);
    return node;
  }

  /** @param {string} address */
  #search(address) {
    const depth = parseInt(address, 10);
    if (!(depth > 0)) return this.root;
    const wanted = parseInt(address.split('.')[1], 36) | 0;
    const stack = this.stacksOf(this.root).find((candidate) => {
      if (this.levels[candidate] < depth) return false;
      let path = 0;
      for (let level = 1; level <= depth; level++) path = extendPath(path, this.#fnAt(candidate, level));
      return path === wanted;
    });
    let node = this.root;
    for (let level = 1; stack !== undefined && level <= depth; level++) {
      const fn = this.#fnAt(stack, level);
      node = this.childrenOf(node).find((child) => child.fn === fn) ?? node;
    }
    return node;
  }

  /**
   * The addresses of the matching nodes that have no match above them, the widest first.
   * @param {Uint8Array} matches By function.
   */
  placesOf(matches) {
    /** @type {Map<string, number>} */
    const widths = new Map();
    for (const stack of this.stacksOf(this.root)) {
      for (let depth = 1, path = 0; depth <= this.levels[stack]; depth++) {
        const fn = this.#fnAt(stack, depth);
        path = extendPath(path, fn);
        if (!matches[fn.id]) continue;
        const address = addressOf(depth, path);
        widths.set(address, (widths.get(address) ?? 0) + this.stacks.width[stack]);
        break;
      }
    }
    return [...widths].sort((a, b) => b[1] - a[1]).map(([address]) => address);
  }
}
