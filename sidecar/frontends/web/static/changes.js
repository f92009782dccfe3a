// Word that what is stored has changed, here or elsewhere.

const changes = new EventTarget()

export function changed() {
  changes.dispatchEvent(new Event('change'))
}

/** @param {() => void} listener */
export function onChange(listener) {
  changes.addEventListener('change', listener)
}
