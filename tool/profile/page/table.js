// The table of the lines that allocate.

/**
 * In a comparison, some of a line's stacks may have grown and others shrunk.
 * @typedef {{line: Line, sites: Site[], value: number, base: number, blocks: number,
 *            grown: number, shrunk: number}} Row
 */

const MAX_ROWS = 200;

/** The largest first; in a comparison, those that changed most. @type {(sites: Site[]) => Row[]} */
function rowsOf(sites) {
  /** @type {Map<Line, Row>} */ const rows = new Map();
  const shown = measure();
  for (const site of sites) {
    const row = rows.get(site.line) ?? {line: site.line, sites: [], value: 0, base: 0, blocks: 0, grown: 0, shrunk: 0};
    row.sites.push(site);
    row.value += site.values[shown];
    row.base += site.base[shown];
    row.blocks += site.blocks[shown];
    row.grown += Math.max(0, changeOf(site));
    row.shrunk += Math.max(0, -changeOf(site));
    rows.set(site.line, row);
  }
  /** @type {(row: Row) => number} */
  const weight = (row) => Math.max(row.grown, row.shrunk);
  return [...rows.values()].filter(weight).sort((a, b) => weight(b) - weight(a));
}

/** @type {(row: Row) => string} */
const bothWays = (row) => row.grown === 0 || row.shrunk === 0
  ? '' : `${formatChange(row.grown)} for some callers and ${formatChange(-row.shrunk)} for others`;

/** @type {(row: Row) => string} */
function whereabouts(row) {
  const heaps = [...new Set(row.sites.map((site) => site.heap))];
  return profile.heaps.length === 1 ? ''
    : heaps.length === 1 ? ` in ${heapFrames[heaps[0]].name}` : ` in ${heaps.length} processes`;
}

/** @type {(holder: Holder) => HTMLElement} */
function holderLine(holder) {
  const path = holder.path.length === 0 ? '' : `, through ${holder.path.join(' → ')}`;
  return element('p', 'faint', `${Math.round(100 * holder.share)}% is held by ${holder.root}${path}.`);
}

/** @type {(title: string, site: Site) => HTMLElement[]} */
const stackList = (title, site) => [
  element('p', 'faint', `${title}, innermost first:`),
  element('ol', '', ...[...site.frames].reverse().map((frame) =>
    element('li', frame.standard ? 'faint' : '', `${frame.name} `, element('span', 'faint', place(frame)))))];

/** @type {(row: Row) => HTMLElement} */
function tableRow(row) {
  const sites = [...row.sites].sort((a, b) => changeOf(b) - changeOf(a)), {frame} = row.line;
  const details = element('details', '',
      element('summary', '', `${frame.short} `, element('span', 'faint', place(frame) + whereabouts(row))),
      ...row.grown === 0 ? [] : stackList(isComparison ? 'The stack that grew most' : 'Its largest stack', sites[0]),
      ...row.shrunk === 0 ? [] : stackList('The stack that shrank most', sites.at(-1)));
  const figures = isComparison
    ? [formatChange(row.value - row.base), format(row.value), format(row.base)]
    : [format(row.value), formatShare(row.value, root.value), measure() === CALLS
      ? formatBytes(row.sites.reduce((bytes, site) => bytes + site.values[0], 0)) : row.blocks.toLocaleString('en')];
  const remarks = [...bothWays(row) === '' ? [] : [element('p', 'faint', `${bothWays(row)}.`)],
                   ...sites[0].holders.map(holderLine)];
  return element('tr', '', ...figures.map((figure) => element('td', '', figure)), element('td', '', details, ...remarks));
}

/** @type {(sites: Site[]) => void} */
function drawTable(sites) {
  const columns = isComparison ? ['Change', 'Now', 'Before']
    : measure() === CALLS ? ['Calls', 'Share', 'Bytes'] : ['Bytes', 'Share', 'Blocks'];
  const rows = rowsOf(sites);
  byId('columns').replaceChildren(element('tr', '', ...[...columns, 'Allocated in'].map((name) => element('th', '', name))));
  byId('sites').replaceChildren(...rows.slice(0, MAX_ROWS).map(tableRow));
  byId('note').textContent =
    (rows.length > MAX_ROWS ? `${rows.length - MAX_ROWS} smaller sites are not listed; search or zoom in. ` : '') +
    (profile.interval > 1 ? `These are estimates, from a sample for every ${formatBytes(profile.interval)} allocated.` : '');
}
