- insert:
    - id: memory-sidecar
      name: dsh-memory-sidecar
