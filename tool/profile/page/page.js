// The sentences at the top, the controls, and the start.

/** @type {() => string} */
function answer() {
  const [first] = rowsOf(root.sites), when = MOMENTS[measure()];
  if (isComparison) {
    const change = first && (bothWays(first) || formatChange(first.value - first.base));
    return `Since ${profile.base}, the ${measure() === CALLS ? 'count' : 'bytes'} ${when} went from ` +
        `${format(root.base)} to ${format(root.value)}.` +
        (first ? ` The largest change is ${change}, in ${briefly(first.line.frame)}.` : '');
  }
  if (!first) return `No sampled memory was counted ${when}.`;
  const heaps = profile.heaps.length > 1 ? `, summed over ${profile.heaps.length} heaps` : '';
  return `Of ${format(root.value)} ${when}${heaps}, ${formatShare(first.value, root.value)} ` +
      `${measure() === CALLS ? 'were made' : 'was allocated'} in ${briefly(first.line.frame)}.`;
}

/** `within` are the matching sites of the zoomed box. @type {(within: Site[]) => string} */
function describeMatches(within) {
  const all = sum(root.sites.filter(isFound));
  return `Stacks that match ${measure() === CALLS ? 'made' : 'hold'} ${format(all)}, ${formatShare(all, root.value)} of all.` +
      (zoomed === root ? '' : ` Within ${zoomed.frame.short} that is ${format(sum(within))}, ` +
          `${formatShare(sum(within), zoomed.value)} of it.`);
}

/**
 * Whether a site lies under the zoomed box, even if it has nothing by the present measure.
 * @type {() => (site: Site) => boolean}
 */
function chosenSites() {
  const keys = pathTo(zoomed).slice(1).map((box) => box.key);
  /** @type {Map<Site, boolean>} */ const known = new Map();
  return (site) => {
    if (!known.has(site)) {
      const frames = [heapFrames[site.heap], ...shownFrames(site)];
      known.set(site, isFound(site) && keys.every((key, i) => i < frames.length && functionKey(frames[i]) === key));
    }
    return known.get(site);
  };
}

// The page's place in the history keeps the controls and the zoom, for when the user comes back.
function draw() {
  search();
  const sites = zoomed.sites.filter(isFound);
  byId('matched').textContent = found === null ? '' : describeMatches(sites);
  byId('reset').disabled = zoomed === root;
  drawTimeline(chosenSites());
  drawFlame();
  drawTable(sites);
  history.replaceState({measure: measure(), standard: byId('standard').checked, search: byId('search').value,
                        path: pathTo(zoomed).slice(1).map((box) => box.key)}, '');
}

/** @type {(box: Box) => void} */
function zoom(box) {
  zoomed = box;
  draw();
}

function zoomOut() {
  const keepsFocus = !byId('flame').contains(document.activeElement) && document.activeElement !== byId('reset');
  zoom(root);
  if (!keepsFocus) root.button?.focus();
}

/** Zooms in along `path` as far as it still leads. @type {(path: string[]) => void} */
function rebuild(path) {
  buildTree();
  byId('answer').textContent = answer();
  for (const key of path) {
    if (!zoomed.children.has(key)) break;
    zoomed = zoomed.children.get(key);
  }
  draw();
}

/** @type {(event: KeyboardEvent) => void} */
function onKey(event) {
  const isTyping = event.target === byId('search');
  if (event.key === 'Escape' && !(isTyping && byId('search').value !== '')) {
    zoomOut();
  } else if (event.key === '/' && !isTyping && !event.ctrlKey && !event.metaKey) {
    event.preventDefault();
    byId('search').focus();
  }
}

document.title = byId('title').textContent = profile.title ??
  (isComparison ? 'Heap changes' : 'Heap profile') + (profile.heaps.length ? ` of ${profile.heaps[0].program}` : '');
byId('sentences').append(...profile.sentences.map((text) => element('p', '', text)));
byId('warnings').append(...profile.warnings.map((text) => element('p', 'warning', `Incomplete: ${text}.`)));
byId('guide').textContent = 'Each box is a function, above those that it calls, and as wide as their share. ' +
    'Click one or press Enter to zoom in, and Escape to zoom out; the arrow keys move among them.' +
    (isComparison ? ' Red has grown and blue has shrunk.' : '');
for (const option of [...byId('measure').options]) {
  const index = Number(option.value); // a comparison has only one, since folded stacks do
  if (index !== profile.measure && (isComparison || profile.sites.every((site) => site.values[index] === 0))) option.remove();
}
const state = history.state ?? {measure: profile.measure, standard: false, search: '', path: []};
byId('measure').value = state.measure;
if (byId('measure').value === '') byId('measure').value = profile.measure; // the file was written anew
byId('standard').checked = state.standard;
byId('search').value = state.search;
byId('measure').onchange = byId('standard').onchange = () => rebuild([]);
byId('search').oninput = draw;
byId('reset').onclick = zoomOut;
byId('skip').onclick = () => byId('table-title').focus();
document.addEventListener('keydown', onKey);
window.addEventListener('resize', () => drawTimeline(chosenSites()));
rebuild(state.path);
