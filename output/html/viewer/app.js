// Holds the state, and shows what follows from it. Every change goes through `go` or `update`.

import { CallTree } from './call_tree.js';
import { CallersView } from './callers.js';
import { CallsPanel } from './calls.js';
import { button, fill, h, notice, placeNear } from './dom.js';
import { eventsOf, textsOf } from './events.js';
import { FindingList } from './findings.js';
import { FlameGraph } from './flame.js';
import { Footer } from './footer.js';
import { actionsFor, splitOf } from './frame_details.js';
import { Header, titleOf } from './header.js';
import { keyList, onPageKey } from './keys.js';
import { Memo, Model, loadSlices } from './model.js';
import { isQuickPattern } from './search.js';
import { fromFragment, initialState, toFragment } from './state.js';
import { FunctionTable } from './table.js';
import { Timeline } from './timeline.js';
import { Toolbar } from './toolbar.js';

/** @import { Report } from './decode.js' */
/** @import { Child } from './dom.js' */
/** @import { Fn } from './frames.js' */
/** @import { Source } from './source.js' */
/** @import { Amount } from './stacks.js' */
/** @import { State } from './state.js' */
/** @import { Tree, TreeNode } from './tree.js' */

/** @typedef {{fn: Fn, amount: Amount, node: TreeNode | null, line: number}} Selected */

const TOAST_MS = 1500;

class Tooltip {
  element = h('div', { class: 'tooltip', role: 'tooltip', hidden: true });

  /** @type {(at: MouseEvent, ...content: Child[]) => void} */
  show({ clientX, clientY }, ...content) {
    fill(this.element, ...content);
    placeNear(this.element, clientX, clientY, 14);
  }

  hide() {
    this.element.hidden = true;
  }
}

/** For a field that `App.start` sets before anything reads it. */
const NOT_YET = /** @type {never} */ (undefined);

export class App {
  /** @type {Report} */
  report = NOT_YET;
  /** @type {State} */
  initial = NOT_YET;
  /** @type {State} */
  state = NOT_YET;
  /** @type {Model} */
  model = NOT_YET;
  /** @type {Selected} */
  selected = NOT_YET;
  #memo = new Memo();
  #holdsSearch = false;
  // Counts refreshes, so that a slow answer cannot replace a newer one.
  #turn = 0;

  tooltip = new Tooltip();
  header = new Header();
  timeline = new Timeline(this);
  toolbar = new Toolbar(this);
  flame = new FlameGraph(this);
  table = new FunctionTable(this);
  callTree = new CallTree(this, 'Call tree', true);
  callers = new CallersView(this);
  calls = new CallsPanel();
  findings = new FindingList();
  footer = new Footer();
  main = h('main');
  contextMenu = h('div', { class: 'menu context', hidden: true, onclick: () => this.closeMenus() });
  /** @type {HTMLDialogElement} */
  dialog = h('dialog', { onclick: ({ target }) => target === this.dialog && this.dialog.close() });
  toast = h('div', { class: 'toast', role: 'status', hidden: true });

  /** @param {Source} source */
  constructor(source) {
    this.source = source;
  }

  async start() {
    try {
      await this.#open();
    } catch (error) {
      fill(document.body, notice('This profile cannot be shown', h('p', {}, `The cause: ${messageOf(error)}.`)));
      document.body.ariaBusy = 'false';
      return;
    }
    fill(document.body, this.header.element, this.timeline.element, this.source.element, this.toolbar.element,
      this.calls.element, this.main, this.footer.element, this.tooltip.element, this.contextMenu, this.dialog,
      this.toast);
    await this.#readFragment();
    addEventListener('popstate', () => this.#readFragment());
    addEventListener('resize', () => this.#refresh());
    matchMedia('(prefers-color-scheme: dark)').addEventListener('change', () => this.#refresh());
    document.addEventListener('keydown', (event) => onPageKey(this, event));
    document.addEventListener('pointerdown', ({ target }) => {
      if (!(target instanceof Node && this.contextMenu.contains(target))) this.contextMenu.hidden = true;
    });
    this.source.watch(() => this.#open().then(() => this.#refresh(), (error) => this.#say(messageOf(error))));
  }

  async #open() {
    this.report = await this.source.open();
    this.initial = initialState(this.report);
  }

  #readFragment() {
    this.state = fromFragment(location.hash, this.initial);
    this.#holdsSearch = this.state.regex && !isQuickPattern(this.state.search);
    return this.#refresh();
  }

  /**
   * A change that the browser's Back button undoes.
   * @param {Partial<State>} change
   */
  go(change) {
    return this.#change(change, 'pushState');
  }

  /** @param {Partial<State>} change */
  update(change) {
    return this.#change(change, 'replaceState');
  }

  /** @type {(change: Partial<State>, how: 'pushState' | 'replaceState') => Promise<void>} */
  #change(change, how) {
    const before = toFragment(this.state, this.initial);
    this.state = { ...this.state, ...change };
    if ('search' in change) this.#holdsSearch = false;
    if (change.regex) this.#holdsSearch = !isQuickPattern(this.state.search);
    const fragment = toFragment(this.state, this.initial);
    try {
      if (fragment !== before) history[how](null, '', `${location.href.split('#')[0]}#${fragment}`);
    } catch {
      // A page in a sandboxed frame has no address of its own, and works without one.
    }
    return this.#refresh();
  }

  async #refresh() {
    const turn = ++this.#turn;
    const { source, report } = this;
    if (!eventsOf(report).some(({ kind }) => kind === this.state.event)) {
      this.state = { ...this.state, event: this.initial.event };
    }
    const { state } = this;
    document.body.ariaBusy = 'true';
    try {
      const [timeline, slices] = await Promise.all([source.timeline(state.span), loadSlices(source, report, state)]);
      if (turn !== this.#turn) return;
      const previous = this.model;
      this.model = new Model(report, timeline, slices, state, this.#memo, this.#holdsSearch);
      this.#render(this.model.zoomed !== previous?.zoomed || state.view !== previous.state.view);
    } catch (error) {
      if (turn !== this.#turn) return;
      fill(this.main, notice('This view cannot be shown', h('p', {}, `The cause: ${messageOf(error)}.`)));
      reportError(error);
    }
    document.body.ariaBusy = 'false';
  }

  /** @param {boolean} hasMoved */
  #render(hasMoved) {
    const { model, main } = this;
    const { state, stacks, tree, zoomed } = model;
    document.title = [titleOf(model.report), model.event && textsOf(model.event).label].filter(Boolean).join(' · ');
    document.documentElement.dataset.theme = model.isDark ? 'dark' : 'light';
    // A zoom changes neither of these, and should be quick.
    const settings = JSON.stringify([{ ...state, zoom: '' }, model.isDark, innerWidth, devicePixelRatio]);
    model.memo.get('top', [model.report, model.timeline, settings], () => {
      this.header.render(this, model);
      this.timeline.render(model);
    });
    this.toolbar.render(model);
    this.calls.render(this, model);
    const shown = hasMoved && state.view === 'table' ? tree.root : zoomed;
    if (hasMoved) this.select(tree, shown);
    this.footer.render(this);

    const hasSamples = model.report.sides.some(({ events }) => events.some(({ kind, rows, dropped }) =>
      kind === state.event && rows.count.length + dropped > 0));
    this.toolbar.element.hidden = !hasSamples;
    this.footer.element.hidden = stacks.all.width === 0;
    if (stacks.all.width === 0) return fill(main, this.#emptyNotice(hasSamples));

    const view = state.view === 'table' ? this.table : state.view === 'tree' ? this.callTree
      : state.view === 'callers' ? this.callers : this.flame;
    const hasFindings = stacks.isComparison && view === this.flame;
    if (main.firstChild !== view.element) fill(main, view.element);
    if (!hasFindings) this.findings.element.remove();
    if (hasFindings && !this.findings.element.isConnected) main.append(this.findings.element);
    if (hasFindings) this.findings.render(this, model);
    if (view instanceof CallTree) {
      view.show(tree, zoomed);
    } else {
      view.render(model);
    }
  }

  /** @param {boolean} hasSamples */
  #emptyNotice(hasSamples) {
    const { event, report: { options } } = this.model;
    if (hasSamples) {
      const clear = () => this.go({ a: null, b: null, thread: [], process: [], label: [], hide: [], drop: [] });
      return notice('No samples match the filters', button('Clear the filters', clear, { class: 'primary' }));
    }
    if (!event) return notice('This profile has no samples', h('p', {}, 'No event was recorded.'));
    const wasFiltered = event.taken > 0 && options.include.length + options.exclude.length > 0;
    const cause = wasFiltered ? 'The include and exclude patterns left no stack.'
      : event.engine === '' && event.note ? 'Its engine could not run.' : textsOf(event).whenEmpty;
    return notice(`No samples of ${event.askedAs || event.kind}`, h('p', {}, cause),
      event.note && h('p', {}, event.note));
  }

  /** @type {(tree: Tree, node: TreeNode) => void} */
  select(tree, node) {
    this.selected = { fn: node.fn, amount: node, node, line: splitOf(tree, node, 'line')[0]?.[0] ?? 0 };
    this.footer.render(this);
  }

  /** @type {(fn: Fn, amount: Amount) => void} */
  selectFunction(fn, amount) {
    this.selected = { fn, amount, node: null, line: 0 };
    this.footer.render(this);
  }

  reverse() {
    return this.go({ reverse: !this.state.reverse, icicle: !this.state.icicle, zoom: '' });
  }

  /** @param {number} step */
  stepSearch(step) {
    const { places, state } = this.model;
    const at = places.indexOf(state.zoom);
    const zoom = places.at(at < 0 ? Math.min(step, 0) : (at + step) % places.length);
    if (zoom) this.go({ zoom, view: state.view === 'tree' ? 'tree' : 'flame' });
  }

  /** @param {KeyboardEvent} event */
  focusView(event) {
    const first = this.main.querySelector('[tabindex="0"]');
    if (first instanceof HTMLElement) first.focus();
    if (first === this.flame.element) this.flame.onKey(event);
  }

  /** @param {string} text */
  async copy(text) {
    try {
      await navigator.clipboard.writeText(text);
      this.#say('Copied');
    } catch {
      // Over plain http there is no clipboard to write to.
      const field = h('input', { value: text, readonly: true, 'aria-label': 'The name' });
      this.showDialog('Copy this', field);
      field.select();
    }
  }

  /** @param {string} text */
  #say(text) {
    fill(this.toast, text);
    this.toast.hidden = false;
    setTimeout(() => (this.toast.hidden = true), TOAST_MS);
  }

  /** @param {MouseEvent} at */
  showActions({ clientX, clientY }) {
    if (this.selected.fn.id < 0) return;
    this.tooltip.hide();
    fill(this.contextMenu, ...actionsFor(this, this.selected.fn, this.selected.line));
    placeNear(this.contextMenu, clientX, clientY, -4);
  }

  /** Returns whether one was open. */
  closeMenus() {
    const wasOpen = !this.contextMenu.hidden;
    this.contextMenu.hidden = true;
    return this.toolbar.closeMenus() || wasOpen;
  }

  /** @type {(title: string, ...content: Child[]) => void} */
  showDialog(title, ...content) {
    fill(this.dialog, h('div', {}, h('h2', {}, title, button('Close', () => this.dialog.close())), ...content));
    this.dialog.showModal();
  }

  showKeys() {
    this.showDialog('Keys and mouse', keyList());
  }
}

/** @param {unknown} error */
function messageOf(error) {
  return error instanceof Error ? error.message : String(error);
}
