version: "2"

run:
  timeout: 10m
  allow-parallel-runners: true

linters:
  default: standard
  enable:
    - asasalint
    - bidichk
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errname
    - errorlint
    - gocheckcompilerdirectives
    - gocognit
    - gocritic
    - godox
    - intrange
    - makezero
    - mirror
    - misspell
    - nilnesserr
    - nolintlint
    - nosprintfhostport
    - predeclared
    - reassign
    - revive
    - unconvert
    - unparam
    - usestdlibvars
    - wastedassign
  settings:
    # Folders import only downward: cmd, proxy, session, rewrite, routing. internal holds leaves.
    depguard:
      rules:
        leaves:
          files:
            - ${base-path}/internal/**
            - ${base-path}/routing/**
            - "!${base-path}/routing/simulation*_test.go" # It drives the ledger through the real rewriter.
          deny:
            - { pkg: github.com/tableroute/tableroute/rewrite, desc: it lies above this package }
            - { pkg: github.com/tableroute/tableroute/session, desc: it lies above this package }
            - { pkg: github.com/tableroute/tableroute/proxy, desc: it lies above this package }
        rewrite:
          files:
            - ${base-path}/rewrite/**
          deny:
            - { pkg: github.com/tableroute/tableroute/session, desc: it lies above this package }
            - { pkg: github.com/tableroute/tableroute/proxy, desc: it lies above this package }
        session:
          files:
            - ${base-path}/session/**
          deny:
            - { pkg: github.com/tableroute/tableroute/proxy, desc: it lies above this package }
    gocognit:
      min-complexity: 30
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets:
      - std-error-handling
    rules:
      # A refusal's cause is a string type whose constants are named like errors.
      - linters: [errname]
        text: "`Cause`"

formatters:
  enable:
    - gofmt
    - goimports
  settings:
    goimports:
      local-prefixes:
        - github.com/tableroute/tableroute

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
