// What the page remembers of its reader.

const YEAR_SECONDS = 365 * 24 * 3600

/** A cookie, since other storage belongs to one port and each daemon has a new one. @param {'language' | 'theme'} name */
export function choice(name) {
  return new RegExp(`(?:^|; )dsh-memory-${name}=([\\w-]+)`).exec(document.cookie)?.[1]
}

/** @param {'language' | 'theme'} name @param {string} value */
export function choose(name, value) {
  // biome-ignore lint/suspicious/noDocumentCookie: the Cookie Store API is too new
  document.cookie = `dsh-memory-${name}=${value}; max-age=${YEAR_SECONDS}; path=/; samesite=strict`
}

/**
 * Where the reader is. It lasts as long as the tab.
 * @typedef {object} Spot
 * @property {string} view
 * @property {{workspace: string | null, allWorkspaces: boolean}} [choice]
 * @property {string} search
 * @property {string} date The day that the timeline starts from, if not the newest.
 * @property {number} loaded How many memories are shown.
 * @property {{id: string, top: number}} [anchor] The first memory in sight.
 */

const KEY = 'dsh-memory-spot'

/** @type {Spot} */
export const spot = { view: 'memories', search: '', date: '', loaded: 0 }
// A new link may be for another folder.
if (!location.hash) Object.assign(spot, JSON.parse(sessionStorage.getItem(KEY) ?? '{}'))

addEventListener('pagehide', () => sessionStorage.setItem(KEY, JSON.stringify(spot)))
