# dsh 0.1 does not boot with two rows of one id, and `dsh-memory install` may have inserted this one already. Inside a
# group the row can still be patched by its id, yet it is bundle.mjs that decides whether to run it.
- insert:
    - id: memory-sidecar-package
      name: dsh-memory-sidecar/bundle
      group: true
      config:
        - id: memory-sidecar
          name: dsh-memory-sidecar
