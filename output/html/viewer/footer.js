// The selected frame with what can be done to it, and the legend.

import { button, fill, h, swatch } from './dom.js';
import { actionsFor, amountText } from './frame_details.js';
import { shortName } from './frames.js';

/** @import { App } from './app.js' */

export class Footer {
  selection = h('div', { class: 'selection', 'aria-live': 'polite' });
  actions = h('div', { class: 'actions' });
  legend = h('ul', { class: 'legend', 'aria-label': 'Legend' });
  element = h('footer', {}, this.selection, this.actions, this.legend);

  /** @param {App} app */
  render(app) {
    const { stacks, palette, zoomed, state } = app.model;
    const { fn, amount, line } = app.selected;
    fill(this.selection, h('strong', { title: fn.name }, shortName(fn)), h('span', {}, ...amountText(stacks, amount)));
    fill(this.actions,
      zoomed.depth > 0 && ['flame', 'tree'].includes(state.view) &&
        button('Reset zoom', () => app.go({ zoom: '' }), { class: 'primary', title: 'Key: Esc' }),
      ...actionsFor(app, fn, line));
    fill(this.legend, ...palette.legend.map(({ label, color, isHatched }) =>
      h('li', { class: isHatched && 'hatched' }, swatch(color), label)));
  }
}
