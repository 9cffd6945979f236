// Draws the profile that html.c embeds. Names from the program only ever become text nodes.
'use strict';

/**
 * @typedef {{name: string, short: string, file: ?string, line: number, standard: boolean}} Frame
 * @typedef {{root: string, path: string[], share: number}} Holder
 * @typedef {{heap: number, stack: number[], bytes: number[], blocks: number[], base: number[],
 *            holders: Holder[]}} Site
 * @typedef {{frame: Frame, parent: ?Box, children: Map<string, Box>, sites: Site[],
 *            bytes: number, base: number, width: number}} Box
 * @typedef {{heap: number, frame: Frame, largest: Site, bytes: number, blocks: number,
 *            base: number}} Row
 */

const ROW_HEIGHT = 22;
const NARROWEST = 0.001; // of the graph's width
const MAX_ROWS = 200;
const MOMENTS = ['in all', 'at the end', 'at the peak'];

/** @type {(id: string) => any} */
const byId = (id) => document.getElementById(id);
const profile = JSON.parse(byId('profile').textContent);
const isComparison = profile.base !== null;

/** @type {Box} */ let root;
/** @type {Box} */ let zoomed;

const measure = () => Number(byId('measure').value);
const query = () => byId('search').value.trim().toLowerCase();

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
  return `${unit === 0 ? bytes : bytes.toPrecision(3)} ${units[unit]}`;
}

/** @type {(part: {bytes: number, base: number}) => string} */
const formatChange = ({bytes, base}) => (bytes < base ? '−' : '+') + formatBytes(Math.abs(bytes - base));
/** @type {(part: number, whole: number) => string} */
const formatShare = (part, whole) => `${(whole === 0 ? 0 : 100 * part / whole).toFixed(1)}%`;
/** @type {(frame: Frame) => string} */
const place = (frame) => frame.file === null ? '' : `${frame.file}:${frame.line}`;
/** @type {(name: string) => Frame} */
const plainFrame = (name) => ({name, short: name, file: null, line: 0, standard: false});

/** @type {(frame: Frame) => boolean} */
const frameMatches = (frame) =>
  query() !== '' && `${frame.name}\n${frame.file ?? ''}`.toLowerCase().includes(query());

/** @type {(site: Site) => Frame[]} */
const framesOf = (site) => site.stack.map((index) => profile.frames[index]);

/** @type {(index: number) => string} */
function heapName(index) {
  const heap = profile.heaps[index];
  const pid = isComparison ? '' : ` (pid ${heap.pid})`;
  return heap.program + pid + (heap.collected ? ', collected heap' : '');
}

/**
 * Of each run of the standard library's frames, only the one that the program called.
 * @type {(site: Site) => Frame[]}
 */
function shownFrames(site) {
  const frames = framesOf(site);
  const showsAll = byId('standard').checked;
  return frames.filter((frame, i) => showsAll || !frame.standard || !frames[i - 1]?.standard);
}

/** @type {(frame: Frame, parent: ?Box) => Box} */
const newBox = (frame, parent) =>
  ({frame, parent, children: new Map(), sites: [], bytes: 0, base: 0, width: 0});

// In a comparison a site is as wide as the larger of its two sizes, so that what went still shows.
function buildTree() {
  root = zoomed = newBox(plainFrame('all'), null);
  for (const site of profile.sites) {
    const bytes = site.bytes[measure()], base = site.base[measure()];
    if (bytes === 0 && base === 0) continue;
    let box = root;
    const path = [root];
    for (const frame of [plainFrame(heapName(site.heap)), ...shownFrames(site)]) {
      if (!box.children.has(frame.name)) box.children.set(frame.name, newBox(frame, box));
      box = box.children.get(frame.name);
      path.push(box);
    }
    for (const step of path) {
      step.sites.push(site);
      step.bytes += bytes;
      step.base += base;
      step.width += Math.max(bytes, base);
    }
  }
}

/** @type {(box: Box) => string} */
function colour(box) {
  if (isComparison) {
    const change = (box.bytes - box.base) / box.width;
    return `hsl(${change > 0 ? 8 : 212} ${Math.min(90, 400 * Math.abs(change))}% ${86 - 16 * Math.abs(change)}%)`;
  }
  if (box.frame.standard || box.parent === null || box.parent === root) return 'hsl(215 14% 82%)';
  let hash = 0;
  for (const letter of box.frame.name) hash = (hash * 31 + letter.codePointAt(0)) % 997;
  return `hsl(${14 + hash % 36} 88% 72%)`;
}

/** @type {(box: Box) => string} */
function describe(box) {
  const amount = isComparison
    ? `${formatChange(box)}, from ${formatBytes(box.base)} to ${formatBytes(box.bytes)}`
    : `${formatBytes(box.bytes)}, ${formatShare(box.bytes, root.bytes)}`;
  return `${box.frame.name}: ${amount}` + (box.frame.file === null ? '' : ` (${box.frame.file})`);
}

/** @type {(box: Box, depth: number, left: number, width: number) => HTMLElement} */
function boxButton(box, depth, left, width) {
  const button = element('button', frameMatches(box.frame) ? 'match' : '', box.frame.short);
  Object.assign(button.style, {top: `${depth * ROW_HEIGHT}px`, left: `${100 * left}%`,
                               width: `${100 * width}%`, background: colour(box)});
  button.title = describe(box);
  button.onmouseenter = button.onfocus = () => { byId('detail').textContent = describe(box); };
  button.onclick = () => zoom(box);
  return button;
}

function drawFlame() {
  const buttons = document.createDocumentFragment();
  /** @type {Box[]} */ const above = [];
  for (let box = zoomed.parent; box !== null; box = box.parent) above.unshift(box);
  above.forEach((box, depth) => buttons.appendChild(boxButton(box, depth, 0, 1)).classList.add('above'));
  let rows = 0;
  /** @type {(box: Box, depth: number, left: number) => void} */
  const draw = (box, depth, left) => {
    if (!(box.width / zoomed.width >= NARROWEST)) return;
    buttons.append(boxButton(box, depth, left, box.width / zoomed.width));
    rows = Math.max(rows, depth + 1);
    for (const child of [...box.children.values()].sort((a, b) => b.width - a.width)) {
      draw(child, depth + 1, left);
      left += child.width / zoomed.width;
    }
  };
  draw(zoomed, above.length, 0);
  byId('flame').replaceChildren(buttons);
  byId('flame').style.height = `${rows * ROW_HEIGHT}px`;
  byId('reset').disabled = zoomed === root;
}

/**
 * One row for each line of the program's own that allocates, however it was reached.
 * @type {(sites: Site[]) => Row[]}
 */
function rowsOf(sites) {
  /** @type {Map<string, Row>} */ const rows = new Map();
  /** @type {(site: Site) => number} */
  const weight = (site) => Math.abs(site.bytes[measure()] - site.base[measure()]);
  for (const site of sites) {
    const frames = framesOf(site).reverse();
    const frame = frames.find((each) => !each.standard) ?? frames[0] ?? plainFrame('(unknown)');
    const key = [site.heap, frame.name, place(frame)].join('\n');
    const row = rows.get(key) ?? {heap: site.heap, frame, largest: site, bytes: 0, blocks: 0, base: 0};
    row.bytes += site.bytes[measure()];
    row.blocks += site.blocks[measure()];
    row.base += site.base[measure()];
    if (weight(site) > weight(row.largest)) row.largest = site;
    rows.set(key, row);
  }
  return [...rows.values()].filter((row) => row.bytes !== row.base)
      .sort((a, b) => Math.abs(b.bytes - b.base) - Math.abs(a.bytes - a.base));
}

/** @type {(holder: Holder) => HTMLElement} */
function holderLine(holder) {
  const path = holder.path.length === 0 ? '' : `, through ${holder.path.join(' → ')}`;
  return element('p', 'faint', `${Math.round(100 * holder.share)}% is held by ${holder.root}${path}.`);
}

/** @type {(row: Row) => HTMLElement} */
function tableRow(row) {
  const where = profile.heaps.length > 1 ? ` in ${heapName(row.heap)}` : '';
  const stack = framesOf(row.largest).reverse().map((frame) =>
    element('li', frame.standard ? 'faint' : '', `${frame.name} `, element('span', 'faint', place(frame))));
  const details = element('details', '',
      element('summary', '', `${row.frame.short} `, element('span', 'faint', place(row.frame) + where)),
      element('p', 'faint', 'Its largest stack, innermost first:'), element('ol', '', ...stack));
  const figures = isComparison
    ? [formatChange(row), formatBytes(row.bytes), formatBytes(row.base)]
    : [formatBytes(row.bytes), formatShare(row.bytes, root.bytes), row.blocks.toLocaleString('en')];
  return element('tr', '', ...figures.map((figure) => element('td', '', figure)),
                 element('td', '', details, ...row.largest.holders.map(holderLine)));
}

function drawTable() {
  const matching = new Set(profile.frames.filter(frameMatches));
  const sites = zoomed.sites.filter((site) =>
    query() === '' || framesOf(site).some((frame) => matching.has(frame)));
  const bytes = sites.reduce((sum, site) => sum + site.bytes[measure()], 0);
  byId('matched').textContent = query() !== ''
    ? `Stacks that match hold ${formatBytes(bytes)}, ${formatShare(bytes, root.bytes)} of all.`
    : 'Each box is a function, above those that it calls, and as wide as their bytes. Click one to zoom in.' +
      (isComparison ? ' Red has grown and blue has shrunk.' : '');
  const rows = rowsOf(sites);
  byId('sites').replaceChildren(...rows.slice(0, MAX_ROWS).map(tableRow));
  byId('note').textContent =
    (rows.length > MAX_ROWS ? `${rows.length - MAX_ROWS} smaller sites are not listed; search or zoom in. ` : '') +
    (profile.interval > 1 ? `These are estimates, from a sample for every ${formatBytes(profile.interval)} allocated.` : '');
}

/** @type {() => string} */
function answer() {
  const [first] = rowsOf(root.sites), moment = MOMENTS[measure()];
  const site = first && `${first.frame.short} ${place(first.frame).replace(/.*\//, '')}`.trim();
  if (isComparison) {
    return `Since ${profile.base}, the bytes ${moment} went from ${formatBytes(root.base)} to ` +
        `${formatBytes(root.bytes)}.` + (first ? ` The largest change is ${formatChange(first)}, in ${site}.` : '');
  }
  const sum = profile.heaps.length > 1 ? `, summed over ${profile.heaps.length} heaps` : '';
  return first ? `Of ${formatBytes(root.bytes)} ${moment}${sum}, ${formatShare(first.bytes, root.bytes)} was allocated in ${site}.`
               : `No sampled memory was counted ${moment}.`;
}

/** @type {(box: Box) => void} */
function zoom(box) {
  zoomed = box;
  drawFlame();
  drawTable();
}

function rebuild() {
  buildTree();
  byId('answer').textContent = answer();
  zoom(root);
}

const columns = isComparison ? ['Change', 'Now', 'Before'] : ['Bytes', 'Share', 'Blocks'];
byId('columns').append(element('tr', '', ...[...columns, 'Allocated in'].map((name) => element('th', '', name))));
byId('warnings').append(...profile.warnings.map((text) => element('p', 'warning', `Incomplete: ${text}.`)));
document.title = byId('title').textContent =
  (isComparison ? 'Heap changes' : 'Heap profile') + (profile.heaps.length ? ` of ${profile.heaps[0].program}` : '');
byId('measure').value = profile.measure;
byId('measure').disabled = isComparison; // folded stacks have only the one
byId('measure').onchange = byId('standard').onchange = rebuild;
byId('search').oninput = () => zoom(zoomed);
byId('reset').onclick = () => zoom(root);
document.onkeydown = (event) => event.key === 'Escape' && zoom(root);
rebuild();
