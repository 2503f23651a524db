version: "2"

run:
  build-tags: [e2e]

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - errorlint
    - gosec
    - misspell
    - nilnesserr
    - nolintlint
    - unconvert
    - usestdlibvars
  settings:
    nolintlint:
      require-explanation: true
      require-specific: true
    staticcheck:
      # The root package's tests read better without its name on every line.
      dot-import-whitelist: [github.com/safehttp/safehttp]
    usestdlibvars:
      http-method: false
      http-status-code: false
  exclusions:
    rules:
      # An error from closing what was only read tells nothing.
      - linters: [errcheck]
        text: 'Close` is not checked'
      - linters: [gosec]
        text: "G104" # errcheck's job
      # Tests make up passwords and cookies, and misplace them on purpose.
      - linters: [gosec]
        path: _test\.go$
        text: "G101|G119|G124"
      # Test servers echo what they are sent, and no browser reads it.
      - linters: [gosec]
        path: _test\.go$
        text: "G705"

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
