// Inside dsh's web UI the page is a frame under a path of dsh's own, behind dsh's login.

export const inDsh = location.pathname !== '/'

const around = inDsh && parent !== window ? parent.document.documentElement : undefined

export const hostLanguage = around?.lang || undefined

export function hostTheme() {
  const scheme = around && getComputedStyle(around).colorScheme
  return scheme === 'dark' || scheme === 'light' ? scheme : undefined
}
