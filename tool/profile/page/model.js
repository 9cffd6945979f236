// The profile that html.c embeds, and what the user has chosen of it. These files are joined into
// one script. Names from the program only ever become text nodes.

/**
 * @typedef {{name: string, short: string, file: ?string, line: number, object: ?string,
 *            standard: boolean}} Frame
 * @typedef {{root: string, path: string[], share: number}} Holder
 * @typedef {{heap: number, stack: number[], values: number[], blocks: number[], base: number[],
 *            holders: Holder[], frames: Frame[], line: Line}} Site
 * A line of the program's own that allocates, in whatever process and however it was reached:
 * @typedef {{frame: Frame, collected: boolean}} Line
 * @typedef {{value: number, base: number}} Figures
 */

const CALLS = 3; // the one measure that is not in bytes
const MOMENTS = ['in all', 'at the end', 'at the peak', 'in all'];

/** @type {(id: string) => any} */
const byId = (id) => document.getElementById(id);
const profile = JSON.parse(byId('profile').textContent);
const isComparison = profile.base !== null;

const measure = () => Number(byId('measure').value);

/** @type {(tag: string, className: string, ...children: (Node | string)[]) => HTMLElement} */
function element(tag, className, ...children) {
  const result = document.createElement(tag);
  result.className = className;
  result.append(...children);
  return result;
}

/** @type {(bytes: number) => string} */
function formatBytes(bytes) {
  const units = ['B', 'KiB', 'MiB', 'GiB', 'TiB', 'PiB'];
  let unit = 0;
  for (; bytes >= 999.5 && unit < units.length - 1; unit++) bytes /= 1024;
  return `${unit === 0 ? Math.round(bytes) : bytes.toPrecision(3)} ${units[unit]}`;
}

/** @type {(count: number, one: string, many: string) => string} */
const formatCount = (count, one, many) => `${count.toLocaleString('en')} ${count === 1 ? one : many}`;
/** @type {(value: number) => string} */
const format = (value) => measure() === CALLS ? formatCount(value, 'call', 'calls') : formatBytes(value);
/** @type {(change: number) => string} */
const formatChange = (change) => '−±+'[1 + Math.sign(change)] + format(Math.abs(change));
/** @type {(part: number, whole: number) => string} */
const formatShare = (part, whole) => `${(whole === 0 ? 0 : 100 * part / whole).toFixed(1)}%`;

/** @type {(frame: Frame) => string} */
const place = (frame) => frame.file === null ? '' : `${frame.file}:${frame.line}`;
/** @type {(frame: Frame) => string} */
const briefly = (frame) => `${frame.short} ${place(frame).replace(/.*\//, '')}`.trim();
/** @type {(name: string) => Frame} */
const plainFrame = (name) => ({name, short: name, file: null, line: 0, object: null, standard: false});

/**
 * Static functions may share a name.
 * @type {(frame: Frame) => string}
 */
const functionKey = (frame) => `${frame.name}\n${frame.file ?? frame.object}`;

/** @type {(sites: Site[]) => number} */
const sum = (sites) => sites.reduce((total, site) => total + site.values[measure()], 0);
/** @type {(site: Site) => number} */
const changeOf = (site) => site.values[measure()] - site.base[measure()];

/** @type {Frame[]} */
const heapFrames = profile.heaps.map((heap) => plainFrame(
    heap.program + (isComparison ? '' : ` (pid ${heap.pid})`) + (heap.collected ? ', collected heap' : '')));

{
  /** @type {Map<string, Line>} */ const lines = new Map();
  for (const site of profile.sites) {
    site.frames = site.stack.map((index) => profile.frames[index]);
    const frame = site.frames.findLast((each) => !each.standard) ?? site.frames.at(-1) ?? plainFrame('(unknown)');
    const {collected} = profile.heaps[site.heap], key = `${functionKey(frame)}\n${frame.line} ${collected}`;
    if (!lines.has(key)) lines.set(key, {frame, collected});
    site.line = lines.get(key);
  }
}

/** @type {(text: string) => string} */
const normalised = (text) => text.trim().replace(/\s+/g, ' ').toLowerCase();

/** The frames that the search finds, or null without a search. @type {?Set<Frame>} */
let found = null;

// A frame is found by any form in which the page prints it. Line 12 is not line 123.
function search() {
  const query = normalised(byId('search').value), wanted = query + (/:\d+$/.test(query) ? '\n' : '');
  /** @type {(frame: Frame) => string[]} */
  const forms = (frame) => [`${frame.name} ${place(frame)}`, `${frame.short} ${place(frame)}`, briefly(frame)];
  found = query === '' ? null : new Set([...heapFrames, ...profile.frames].filter((frame) =>
    forms(frame).some((form) => `${normalised(form)}\n`.includes(wanted))));
}

/** @type {(site: Site) => boolean} */
const isFound = (site) =>
  found === null || found.has(heapFrames[site.heap]) || site.frames.some((frame) => found.has(frame));
