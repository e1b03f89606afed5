version: "2"
run:
  build-tags: [e2e, mutation, boot, dist, live]
  timeout: 30m
linters:
  default: standard
  enable:
    - bodyclose
    - errorlint
    - exhaustive
    - gocyclo
    - gosec
    - misspell
    - nilerr
    - nilnil
    - noctx
    - nolintlint
    - revive
    - testifylint
    - unconvert
    - unparam
  settings:
    exhaustive:
      default-signifies-exhaustive: true
    gocyclo:
      min-complexity: 15
    misspell:
      ignore-rules: [catalogue]
    nolintlint:
      require-explanation: true
      require-specific: true
    testifylint:
      disable: [require-error]
  exclusions:
    presets: [std-error-handling]
    rules:
      # Tests read files and run programs that they name themselves, and draw from seeded generators.
      - path: _test\.go
        linters: [gosec]
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
