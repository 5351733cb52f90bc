import { svg } from '../core/dom.js'

// Strokes on a grid of 24 by 24.
const OUTLINES = {
  box: 'M12 3l8 4.5v9L12 21l-8-4.5v-9zM4 7.5l8 4.5 8-4.5M12 12v9',
  broom: 'M20 4l-7 7M10 9l5 5-3 7c-4-1-8-5-9-9zM8 16l-1.5 2',
  bars: 'M5 20v-7M12 20V4M19 20V9',
  key: 'M11 13l9-9M16.5 7.5l3 3M12 16a4 4 0 1 1-8 0 4 4 0 0 1 8 0',
  server: 'M4 4h16v7H4zM4 13h16v7H4zM8 7.5h.01M8 16.5h.01',
  plug: 'M9 3v5M15 3v5M6 8h12v3a6 6 0 0 1-12 0zM12 17v4',
  pause: 'M9 5v14M15 5v14',
  play: 'M7 5l12 7-12 7z',
  bookmark: 'M7 4h10v16l-5-4-5 4z',
  clock: 'M21 12a9 9 0 1 1-18 0 9 9 0 0 1 18 0M12 7v5l3 2',
  trash: 'M4 7h16M9 7V4h6v3M6 7l1 13h10l1-13',
  plus: 'M12 5v14M5 12h14',
  close: 'M7 7l10 10M17 7L7 17',
  search: 'M17 10.5a6.5 6.5 0 1 1-13 0 6.5 6.5 0 0 1 13 0M15.5 15.5L20 20',
  filter: 'M4 7h16M7 12h10M10 17h4',
  chevron: 'M9 6l6 6-6 6',
  copy: 'M9 9h11v11H9zM15 5V4H4v11h1',
  alert: 'M12 4l9 16H3zM12 10v4M12 17h.01',
  lock: 'M5 11h14v9H5zM8 11V8a4 4 0 0 1 8 0v3',
  contrast: 'M21 12a9 9 0 1 1-18 0 9 9 0 0 1 18 0M12 3v18M12 9l5-4M12 14l8-6M12 19l9-7',
  leave: 'M10 4H5v16h5M10 12h10M16 8l4 4-4 4',
  list: 'M4 6h16M4 12h16M4 18h10',
  camera: 'M3 8h4l2-3h6l2 3h4v11H3zM15 13a3 3 0 1 1-6 0 3 3 0 0 1 6 0',
}

/** @typedef {keyof typeof OUTLINES} IconName */

/** @param {IconName} name */
export function icon(name) {
  return svg('svg', { class: 'icon', viewBox: '0 0 24 24', 'aria-hidden': 'true' }, svg('path', { d: OUTLINES[name] }))
}
