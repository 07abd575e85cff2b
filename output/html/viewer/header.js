// What makes the page evidence: which service this is, when it was recorded, and how.

import { button, checkbox, fill, h, segments } from './dom.js';
import { isSnapshot, rateOf, tabOf, textsOf, unitOf } from './events.js';
import { formatAmount, formatClock, formatCount, formatShare, formatWindow, plural } from './format.js';
import { eventIn, processKey } from './rows.js';
import { withItem } from './state.js';

/** @import { App } from './app.js' */
/** @import { EventData, Process, Report, Side } from './decode.js' */
/** @import { Model } from './model.js' */

/** @type {(processes: Process[], of: (process: Process) => string | undefined) => string} */
function distinctValues(processes, of) {
  const values = [...new Set(processes.map(of))].filter(Boolean);
  return values.slice(0, 3).join(', ') + (values.length > 3 ? ` and ${values.length - 3} more` : '');
}

/** @param {Process} process */
const serviceOf = (process) => process.labels.service ?? process.program;

/** @param {Report} report */
export function titleOf({ options, sides }) {
  const service = distinctValues(sides.flatMap((side) => side.processes), serviceOf) || 'Profile';
  return options.title || (sides.length > 1 ? `${service}: what changed` : service);
}

/** @type {(facts: [string, string | false][], className: string) => HTMLElement} */
export function factList(facts, className) {
  return h('dl', { class: className }, ...facts.map(([name, value]) =>
    value && h('div', {}, h('dt', {}, name), h('dd', {}, value))));
}

/** @type {(side: Side, title: string) => [string, string | false][]} */
function factsOf({ processes, startMs, endMs }, title) {
  const service = distinctValues(processes, serviceOf);
  const length = formatAmount((endMs - startMs) * 1e6, 'ns');
  return [
    ['Service', !title.startsWith(service) && service],
    ['Version', distinctValues(processes, ({ labels }) => labels.version)],
    ['Commit', distinctValues(processes, ({ labels }) => labels.commit?.replace(/^([0-9a-f]{10})[0-9a-f]+$/, '$1'))],
    ['Host', distinctValues(processes, ({ host }) => host)],
    processes.length > 1 ? ['Processes', formatCount(processes.length)]
      : ['Pid', distinctValues(processes, ({ pid }) => (pid > 0 ? String(pid) : ''))],
    ['JDK', distinctValues(processes, ({ jvmVersion }) => jvmVersion.replace(/^(\d[^-\s]*\+\d+)-.*/, '$1'))],
    ['Recorded', startMs > 0 && `${formatWindow([startMs, endMs])} (${length})`],
  ];
}

/** @param {Side} side */
function recordingDetails({ processes, events }) {
  const mostShown = 20;
  return [
    ...processes.slice(0, mostShown).map((process) => h('section', {}, h('h3', {}, processKey(process)),
      factList([
        ['System', process.os + (process.cpus > 0 ? `, ${plural(process.cpus, 'CPU')}` : '')],
        ['JVM', `${process.jvmName} ${process.jvmVersion}`.trim()],
        ['Command', process.commandLine],
        ['Profiler', process.profilerVersion],
        ['Options', process.options],
        ['Cost', process.cost],
        ...Object.entries(process.labels),
      ], 'pairs'))),
    processes.length > mostShown && h('p', {}, `and ${processes.length - mostShown} more processes`),
    h('section', {}, h('h3', {}, 'Events'), factList(events.map((event) => [event.kind, [
      event.engine, rateOf(event), `${formatCount(event.taken)} taken`,
      `${formatCount(event.dropped)} dropped`, `${formatCount(event.broken)} with a broken stack`,
      event.note,
    ].filter(Boolean).join(' · ')]), 'pairs')),
  ];
}

/** @type {(app: App, model: Model) => HTMLElement} */
function titleBar(app, { report, isDark }) {
  const title = titleOf(report);
  const showDetails = () => app.showDialog('How this was recorded', ...report.sides.flatMap(recordingDetails));
  return h('div', { class: 'title-bar' },
    h('h1', {}, title),
    h('div', { class: 'sides' }, ...report.sides.map((side, index) => factList([
      [index === 0 ? 'Before' : 'After', report.sides.length > 1 && (side.name || ' ')],
      ...factsOf(side, title)], 'facts'))),
    h('div', { class: 'page-buttons' },
      button('Details', showDetails, { class: 'quiet' }),
      button(isDark ? 'Light' : 'Dark', () => app.update({ theme: isDark ? 'light' : 'dark' }),
        { class: 'quiet', 'data-key': 'theme', title: 'Switch the theme (t)' }),
      button('Keys', () => app.showKeys(), { class: 'quiet', title: 'Keys and mouse (?)' })));
}

/** @type {(app: App, model: Model) => HTMLElement} */
function eventTabs(app, { report, events, event: shown, state }) {
  const tabs = events.filter((event) => !events.some((other) => other !== event && other.kind === tabOf(event)));
  return h('nav', { class: 'tabs', 'aria-label': 'Events' }, ...tabs.map((event) => {
    const unit = unitOf(report, event.kind, state.samples);
    // Nested calls overlap, so the sum of their lengths would mislead.
    const amount = unit === 'samples' || event.kind === 'trace' ? 'count' : 'weight';
    const totals = report.sides.map((side) => {
      const own = eventIn(side, event.kind);
      const values = own ? [own.rows[amount], own.drops.map((drop) => drop[amount])] : [];
      let total = 0;
      for (const column of values) for (const value of column) total += value;
      return event.kind === 'trace' ? formatCount(total) : formatAmount(total, unit);
    });
    return h('button', {
      type: 'button', 'data-key': event.kind, 'aria-pressed': shown && tabOf(shown) === tabOf(event),
      onclick: () => app.go({ event: event.kind, zoom: '' }),
    }, h('span', {}, textsOf(event).label), ' ', h('small', {}, totals.join(' → ')));
  }));
}

/** @type {(model: Model, event: EventData) => HTMLElement} */
function samplingFacts({ report }, event) {
  /** @param {'taken' | 'dropped' | 'broken' | 'overflowed'} name */
  const sum = (name) => report.sides.reduce((all, side) => all + (eventIn(side, event.kind)?.[name] ?? 0), 0);
  /** @type {(name: 'dropped' | 'broken' | 'overflowed', text: string, title: string) => HTMLElement} */
  const loss = (name, text, title) => h('span', { title, class: sum(name) > sum('taken') / 100 && 'warning' },
    `${formatCount(sum(name))} ${text}${sum(name) > 0 ? ` (${formatShare(sum(name) / sum('taken'))})` : ''}`);
  const snapshotMs = isSnapshot(event.kind) && report.sides.at(-1)?.processes.at(-1)?.snapshotMs;
  return h('div', { class: 'sampling' },
    event.engine && h('span', { title: event.note || 'The engine', class: event.note !== '' && 'noted' }, event.engine),
    rateOf(event) && h('span', {}, rateOf(event)),
    !!snapshotMs && h('span', {}, `as of ${formatClock(snapshotMs)}`),
    h('span', {}, plural(sum('taken'), event.kind === 'trace' ? 'call' : 'sample')),
    loss('dropped', 'dropped', 'Samples that no buffer had room for. They show as [dropped].'),
    sum('broken') > 0 && loss('broken', 'broken', 'Stacks that could not be walked to their root.'),
    sum('overflowed') > 0 && loss('overflowed', 'over the memory limit', 'They show as [overflow].'));
}

/** @type {(app: App, model: Model, event: EventData) => HTMLElement} */
function meaningLine(app, model, event) {
  const { state, events, unit, stacks } = model;
  const pair = events.filter((other) => tabOf(other) === tabOf(event));
  const meaning = unit !== 'samples' ? textsOf(event).meaning
    : `Width is the number of ${event.kind === 'trace' ? 'calls' : 'samples'}.`;
  return h('div', { class: 'meaning' },
    pair.length > 1 && segments('Whose stacks', [[pair[0].kind, 'Waiters'], [pair[1].kind, 'Holders']],
      event.kind, (kind) => app.go({ event: kind, zoom: '' })),
    event.kind === 'wall' && checkbox('Fold idle threads', state.foldIdle,
      (foldIdle) => app.update({ foldIdle }), 'Threads that wait for work become one [idle] stack'),
    event.kind === 'wall' && state.foldIdle && checkbox('Leave them out', state.drop.includes('[idle]'),
      (isOn) => app.update({ drop: withItem(state.drop, '[idle]', isOn) })),
    h('p', {}, meaning, stacks.isComparison &&
      ' Before and after are drawn together, so frames that vanished keep their place.'),
    samplingFacts(model, event));
}

export class Header {
  element = h('header');

  /** @type {(app: App, model: Model) => void} */
  render(app, model) {
    fill(this.element, titleBar(app, model), model.event && eventTabs(app, model),
      model.event && meaningLine(app, model, model.event));
  }
}
