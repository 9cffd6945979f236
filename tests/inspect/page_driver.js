// Appended to a profile's page: uses it as a person would, and replaces it by what was to be seen.
'use strict';
{
  /** @type {(selector: string) => any[]} */
  const all = (selector) => [...document.querySelectorAll(selector)];
  /** @type {(selector: string) => string} */
  const text = (selector) => all(selector).map((each) => each.textContent).join('|');
  const box = () => all('#flame button').find((each) => each.textContent === 'two_places');
  const view = () => `two_places is ${Math.round(100 * box().offsetWidth / all('#flame')[0].offsetWidth)}% wide, ` +
      `rows ${text('#sites td:first-child')}`;
  /** @type {(words: string) => void} */
  const type = (words) => {
    all('#search')[0].value = words;
    all('#search')[0].dispatchEvent(new Event('input'));
  };

  const page = document.documentElement;
  const seen = [
    `title: ${document.title}`, `answer: ${text('#answer')}`, `warnings: ${text('#warnings')}`,
    `foreign elements: ${all('img, b').length}, requests: ${performance.getEntriesByType('resource').length}, ` +
        `fits: ${page.scrollWidth <= page.clientWidth}`,
    `at first: ${view()}`];
  type('TWO_pl');
  seen.push(`searched: ${text('#flame .match')}; ${text('#matched')}`);
  type('');
  box().click();
  seen.push(`zoomed in: ${view()}`);
  all('#reset')[0].click();
  seen.push(`zoomed out: ${view()}`, '');
  document.body.textContent = seen.join('\n');
}
