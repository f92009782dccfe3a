// The browser half, for dsh's web UI: a Memory entry in the sidebar, which frames the page that panel.mjs serves.
// dsh shows no UI at all while one entry fails or waits, so this asks only for `slots` and lets nothing escape.

window.__ModuleLoader__.load({
  id: 'dsh-memory-sidecar',
  factory: (require) => ({
    inject: ['slots'],
    apply(ctx) {
      const quietly = (work) => () => {
        try {
          return work()
        } catch (error) {
          console.warn('dsh-memory: the Memory panel is off', error)
          return () => {}
        }
      }
      const label = () => (document.documentElement.lang.startsWith('zh') ? '记忆' : 'Memory')
      const addPanel = quietly(() => {
        const { createElement } = require('react')
        const style = { display: 'block', flex: 1, width: '100%', height: '100%', border: 0 }
        const Page = () => createElement('iframe', { src: 'dsh-memory/', title: label(), style })
        const outline = { fill: 'none', stroke: 'currentColor', strokeWidth: 1.3, strokeLinejoin: 'round' }
        const Icon = ({ size = 16 }) =>
          createElement(
            'svg',
            { width: size, height: size, viewBox: '0 0 16 16', 'aria-hidden': true },
            createElement('path', { d: 'M3.5 2h9v12L8 10.8 3.5 14z', ...outline }),
          )
        const fill = (slot, component) => ctx.slots.inject(slot.name, quietly(() => ctx.slots.register(slot, component)))
        fill({ name: 'main', key: 'dsh-memory' }, Page)
        fill({ name: 'sidebar.panellist', id: 'dsh-memory', order: 50, label }, Icon)
      })
      // Nothing is served while memory is switched off, or by a dsh that cannot guard it.
      fetch('dsh-memory/', { method: 'HEAD' }).then(
        ({ status }) => status === 204 && addPanel(),
        () => {},
      )
    },
  }),
})
