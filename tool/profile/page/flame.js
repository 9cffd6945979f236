// The flame graph.

/**
 * One function on one path. Its `frames` are the lines of it that the path passes through.
 * @typedef {{frame: Frame, frames: Set<Frame>, key: string, parent: ?Box, children: Map<string, Box>,
 *            sites: Site[], value: number, base: number, width: number, button: ?HTMLElement}} Box
 */

const ROW_HEIGHT = 22;
const NARROWEST = 0.001; // of the graph's width

/** @type {Box} */ let root;
/** @type {Box} */ let zoomed;

/** The boxes that are drawn, row by row. @type {Box[][]} */
let drawn = [];

/**
 * Of each run of the standard library's frames, only the one that the program called.
 * @type {(site: Site) => Frame[]}
 */
const shownFrames = ({frames}) => byId('standard').checked
  ? frames : frames.filter((frame, i) => !frame.standard || !frames[i - 1]?.standard);

/** @type {(frame: Frame, key: string, parent: ?Box) => Box} */
const newBox = (frame, key, parent) =>
  ({frame, frames: new Set(), key, parent, children: new Map(), sites: [], value: 0, base: 0, width: 0, button: null});

/** From the root down to the box. @type {(box: Box) => Box[]} */
const pathTo = (box) => box.parent === null ? [box] : [...pathTo(box.parent), box];

// In a comparison a site is as wide as the larger of its two sizes, so that what went still shows.
function buildTree() {
  const shown = measure();
  root = zoomed = newBox(plainFrame('all'), '', null);
  /** @type {(box: Box, site: Site) => void} */
  const add = (box, site) => {
    box.sites.push(site);
    box.value += site.values[shown];
    box.base += site.base[shown];
    box.width += Math.max(site.values[shown], site.base[shown]);
  };
  for (const site of profile.sites.filter((each) => each.values[shown] !== 0 || each.base[shown] !== 0)) {
    let box = root;
    add(box, site);
    for (const frame of [heapFrames[site.heap], ...shownFrames(site)]) {
      const key = functionKey(frame);
      if (!box.children.has(key)) box.children.set(key, newBox(frame, key, box));
      box = box.children.get(key);
      box.frames.add(frame);
      add(box, site);
    }
  }
}

/** @type {(box: Box) => string} */
function colour(box) {
  if (isComparison) {
    const change = (box.value - box.base) / box.width;
    return `hsl(${change > 0 ? 8 : 212} ${Math.min(90, 400 * Math.abs(change))}% ${86 - 16 * Math.abs(change)}%)`;
  }
  if (box.frame.standard || box.parent === null || box.parent === root) return 'hsl(215 14% 82%)';
  let hash = 0;
  for (const letter of box.frame.name) hash = (hash * 31 + letter.codePointAt(0)) % 997;
  return `hsl(${14 + hash % 36} 88% 72%)`;
}

/** The figures come first, since a C++ name can fill a narrow screen. @type {(box: Box) => string} */
function describe(box) {
  const amount = isComparison
    ? `${formatChange(box.value - box.base)}, from ${format(box.base)} to ${format(box.value)},`
    : `${format(box.value)}` + (box === root ? '' : `, ${formatShare(box.value, root.value)} of all,`);
  const {name, file} = box.frame;
  return `${amount} in ${name}` + (file === null ? '' : ` ${file}`);
}

/** Where a key leads from a box. @type {(box: Box, depth: number, key: string) => ?Box} */
function neighbour(box, depth, key) {
  const row = drawn[depth], index = row.indexOf(box);
  return {ArrowUp: box.parent, ArrowDown: drawn[depth + 1]?.find((each) => each.parent === box),
          ArrowLeft: row[index - 1], ArrowRight: row[index + 1]}[key];
}

/** @type {(box: Box, depth: number, left: number, width: number) => HTMLElement} */
function boxButton(box, depth, left, width) {
  const matches = found !== null && [...box.frames].some((frame) => found.has(frame));
  const button = box.button = element('button', matches ? 'match' : '', box.frame.short);
  Object.assign(button.style, {top: `${depth * ROW_HEIGHT}px`, left: `${100 * left}%`,
                               width: `${100 * width}%`, background: colour(box)});
  button.title = describe(box);
  button.onfocus = () => { byId('detail').textContent = describe(box); };
  button.onpointermove = (event) => { if (event.movementX || event.movementY) button.onfocus(); };
  button.onclick = () => { zoom(box); box.button.focus(); };
  button.onkeydown = (event) => {
    if (event.key.startsWith('Arrow') && !event.altKey) {
      event.preventDefault();
      neighbour(box, depth, event.key)?.button.focus();
    }
  };
  (drawn[depth] ??= []).push(box);
  return button;
}

function drawFlame() {
  const buttons = document.createDocumentFragment(), above = pathTo(zoomed).slice(0, -1);
  drawn = [];
  above.forEach((box, depth) => buttons.appendChild(boxButton(box, depth, 0, 1)).classList.add('above'));
  /** @type {(box: Box, depth: number, left: number) => void} */
  const draw = (box, depth, left) => {
    if (!(box.width / zoomed.width >= NARROWEST)) return;
    buttons.append(boxButton(box, depth, left, box.width / zoomed.width));
    for (const child of [...box.children.values()].sort((a, b) => b.width - a.width)) {
      draw(child, depth + 1, left);
      left += child.width / zoomed.width;
    }
  };
  draw(zoomed, above.length, 0);
  byId('flame').replaceChildren(buttons);
  byId('flame').style.height = `${drawn.length * ROW_HEIGHT}px`;
  byId('detail').textContent = describe(zoomed);
}
