// The live bytes over time, with the largest lines stacked.

/**
 * @typedef {{seconds: number, live_bytes: number, held_bytes: ?number, resident_bytes: ?number,
 *            shares: [site: number, bytes: number][]}} Point
 * A band if it has a colour, and otherwise a line with these dashes:
 * @typedef {{label: string, values: number[], colour?: string, dashes?: string, query?: string}} Series
 */

// These stay apart for the colour-blind, on white and on black.
const BAND_COLOURS = ['#e69f00', '#56b4e9', '#009e73', '#cc79a7', '#0072b2', '#d55e00', '#d9cc3a'];
const MARGIN = {left: 62, right: 8, top: 8, bottom: 22};

/** @type {Point[]} */ const points = profile.timeline;

/** The point whose figures are listed: at first the highest. */
let moment = points.reduce((best, point, i) => point.live_bytes >= points[best].live_bytes ? i : best, 0);

/** @type {(tag: string, attributes: Object<string, string | number>, text?: string) => SVGElement} */
function shape(tag, attributes, text = '') {
  const result = document.createElementNS(byId('timeline').namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) result.setAttribute(name, String(value));
  result.textContent = text;
  return result;
}

/** The largest unit of time of which there are two. @type {(seconds: number) => [number, string]} */
const timeUnit = (seconds) =>
  [[86400, 'd'], [3600, 'h'], [60, 'min'], [1, 's']].find(([size]) => seconds >= 2 * size) ?? [0.001, 'ms'];

/** Round multiples of `unit` up to `end`. @type {(end: number, unit: number, most: number) => number[]} */
function ticks(end, unit, most) {
  const power = unit * 10 ** Math.floor(Math.log10(end / most / unit));
  const step = power * [1, 2, 5, 10].find((factor) => end / (power * factor) <= most);
  return Array.from({length: Math.floor(end / step) + 1}, (_, i) => i * step);
}

/** The program's own frames, innermost first. @type {(site: Site) => Frame[]} */
const ownFrames = (site) => site.frames.filter((frame) => !frame.standard).reverse();

/**
 * Divides sites, with their bytes at each point, by the frame at a depth. The highest come first.
 * @typedef {{sites: [Site, number[]][], depth: number, frame: Frame, values: number[], highest: number}} Band
 * @type {(sites: [Site, number[]][], depth: number) => Band[]}
 */
function bandsOf(sites, depth) {
  /** @type {Map<string, Band>} */ const bands = new Map();
  for (const [site, values] of sites) {
    const frame = depth === 0 ? site.line.frame : ownFrames(site)[depth] ?? site.line.frame;
    const key = `${functionKey(frame)}\n${frame.line} ${site.line.collected}`;
    const band = bands.get(key) ?? {sites: [], depth, frame, values: points.map(() => 0), highest: 0};
    bands.set(key, band).get(key).sites.push([site, values]);
    values.forEach((bytes, i) => { band.highest = Math.max(band.highest, band.values[i] += bytes); });
  }
  return [...bands.values()].sort((a, b) => b.highest - a.highest);
}

/** A wrapper of malloc is one line for everything, so its callers take the colours that are left.
 * @type {(bands: Band[]) => Band[]} */
function splitLargest([first, ...others]) {
  /** @type {(band: Band) => boolean} */
  const matters = (band) => band.highest >= first.highest / 20;
  const room = BAND_COLOURS.length - others.filter(matters).length;
  for (let depth = 1; room > 1 && first.sites.some(([site]) => depth < ownFrames(site).length); depth++) {
    const parts = bandsOf(first.sites, depth).filter(matters);
    if (parts.length > 1) return [...parts.slice(0, room), ...others];
  }
  return [first, ...others];
}

/** @type {(isChosen: (site: Site) => boolean) => Series[]} */
function seriesOf(isChosen) {
  /** @type {Map<Site, number[]>} */ const sites = new Map();
  points.forEach((point, i) => {
    for (const [site, bytes] of point.shares.map(([index, share]) => [profile.sites[index], share])) {
      if (isChosen(site)) sites.set(site, sites.get(site) ?? points.map(() => 0)).get(site)[i] += bytes;
    }
  });
  /** @type {Series[]} */
  const bands = (sites.size === 0 ? [] : splitLargest(bandsOf([...sites], 0))).slice(0, BAND_COLOURS.length)
      .map(({sites: [[{line}]], frame, values}, i) => ({values, colour: BAND_COLOURS[i], query: briefly(frame),
        label: briefly(line.frame) + (briefly(frame) === briefly(line.frame) ? '' : ` from ${briefly(frame)}`)}));
  const rest = points.map((point, i) => Math.max(0, bands.reduce((left, band) => left - band.values[i], point.live_bytes)));
  return [...bands, {label: 'everything else', values: rest, colour: '#8b949e66'},
          {label: 'held by Croft', values: points.map((point) => point.held_bytes ?? 0), dashes: '2 3'},
          {label: 'resident', values: points.map((point) => point.resident_bytes ?? 0), dashes: 'none'},
          {label: 'the limit', values: points.map(() => profile.limit), dashes: '8 4'},
  ].filter((series) => series.values.some((value) => value > 0));
}

/** @type {(series: Series) => HTMLElement} */
function legendEntry({label, colour, dashes, query}) {
  const key = element('i', ''), entry = element(query ? 'button' : 'span', '', key, element('span', 'figure'), label);
  if (colour) key.style.background = colour;
  else key.style.borderBottom = `2px ${{'none': 'solid', '2 3': 'dotted'}[dashes] ?? 'dashed'}`;
  if (query) {
    entry.title = 'Search for this line';
    entry.onclick = () => { byId('search').value = query; byId('search').focus(); draw(); };
  }
  return entry;
}

/** @type {(isChosen: (site: Site) => boolean) => void} */
function drawTimeline(isChosen) {
  const start = points[0]?.seconds, end = points.at(-1)?.seconds, series = seriesOf(isChosen);
  byId('over-time').hidden = !(end > start) || series.length === 0;
  if (byId('over-time').hidden) return;
  const svg = byId('timeline'), {width, height} = svg.getBoundingClientRect(), [unit, unitName] = timeUnit(end);
  const top = 1.03 * Math.max(...points.map((point) => point.live_bytes), ...series.flatMap((each) => each.values));
  /** @type {(seconds: number) => number} */
  const x = (seconds) => MARGIN.left + seconds / end * (width - MARGIN.left - MARGIN.right);
  /** @type {(bytes: number) => number} */
  const y = (bytes) => MARGIN.top + (1 - bytes / top) * (height - MARGIN.top - MARGIN.bottom);
  /** @type {(values: number[]) => string[]} */
  const trace = (values) => values.map((value, i) => `${x(points[i].seconds).toFixed(1)},${y(value).toFixed(1)}`);
  /** @type {(seconds: number) => string} */
  const formatTime = (seconds) => `${Number((seconds / unit).toPrecision(4))} ${unitName}`;

  svg.replaceChildren();
  for (const bytes of ticks(top, 1024 ** Math.floor(Math.log2(top) / 10), 5)) {
    svg.append(shape('line', {class: 'grid', x1: x(0), x2: x(end), y1: y(bytes), y2: y(bytes)}),
               shape('text', {x: x(0) - 6, y: y(bytes) + 4, 'text-anchor': 'end'}, formatBytes(bytes)));
  }
  for (const seconds of ticks(end, unit, Math.max(2, width / 110))) {
    const anchor = x(seconds) > width - 30 ? 'end' : 'middle';
    svg.append(shape('text', {x: x(seconds), y: height - 5, 'text-anchor': anchor}, formatTime(seconds)));
  }
  let below = points.map(() => 0);
  for (const {values, colour, dashes} of series) {
    if (colour) {
      const above = below.map((bytes, i) => bytes + values[i]);
      svg.append(shape('polygon', {fill: colour, points: [...trace(above), ...trace(below).reverse()].join(' ')}));
      below = above;
    } else {
      svg.append(shape('polyline', {'stroke-dasharray': dashes, 'stroke-width': 1.5, points: trace(values).join(' ')}));
    }
  }
  const cursor = svg.appendChild(shape('line', {y1: y(top), y2: y(0)})), entries = series.map(legendEntry);
  byId('legend').style.minHeight = `${byId('legend').offsetHeight}px`; // a zoom must not move the graph
  byId('legend').replaceChildren(...entries);

  /** @type {(index: number) => void} */
  const show = (index) => {
    moment = Math.max(0, Math.min(points.length - 1, index));
    const {seconds, live_bytes: live} = points[moment], text = `After ${formatTime(seconds)}, ${formatBytes(live)} was live.`;
    for (const name of ['x1', 'x2']) cursor.setAttribute(name, String(x(seconds)));
    entries.forEach((entry, i) => { entry.children[1].textContent = formatBytes(series[i].values[moment]); });
    Object.assign(svg, {ariaValueMax: points.length - 1, ariaValueNow: moment, ariaValueText: text});
    byId('moment').textContent = `${text} Point at another moment, or use the arrow keys.`;
  };
  svg.onpointerdown = svg.onpointermove = (event) => {
    const at = event.clientX - svg.getBoundingClientRect().left;
    const distances = points.map((point) => Math.abs(x(point.seconds) - at));
    show(distances.indexOf(Math.min(...distances)));
  };
  svg.onkeydown = (event) => {
    const step = {ArrowLeft: -1, ArrowRight: 1, PageDown: -10, PageUp: 10, Home: -Infinity, End: Infinity}[event.key];
    if (step !== undefined && !event.altKey) {
      event.preventDefault();
      show(moment + step);
    }
  };
  show(moment);
}
