version: "2"
linters:
  default: standard
  enable:
    - errorlint
    - misspell
    - nilerr
    - revive
    - unconvert
  settings:
    misspell:
      ignore-rules: [rela]
    errcheck:
      # Diagnostics have nowhere to report a failed write; results go through
      # buffered writers whose Flush is checked.
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
formatters:
  enable: [gofmt]
