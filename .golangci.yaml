version: "2"

run:
  relative-path-mode: cfg

linters:
  default: standard
  enable:
    - bodyclose
    - depguard
    - errorlint
    - misspell
    - nolintlint
    - revive
    - rowserrcheck
    - sqlclosecheck
    - unconvert
    - unparam
  exclusions:
    presets:
      - std-error-handling
    rules:
      # After a commit it fails, and after a failure it has nothing to add.
      - linters: [errcheck]
        source: 'defer .*\.Rollback\('
  settings:
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      rules:
        - name: exported
          arguments: [disable-stuttering-check]
        - name: package-comments
    depguard:
      # Imports point one way. Tests may import anything but the server.
      rules:
        process:
          list-mode: lax
          files: ["${base-path}/process/**", "!$test"]
          allow:
            - github.com/bprecovery/bprecovery/process
          deny:
            - pkg: github.com/bprecovery/bprecovery
              desc: of our folders, process imports nothing
        journal:
          list-mode: lax
          files: ["${base-path}/journal/**", "!$test"]
          allow:
            - github.com/bprecovery/bprecovery/journal
          deny:
            - pkg: github.com/bprecovery/bprecovery
              desc: of our folders, journal imports nothing
            - pkg: go.temporal.io
              desc: the journal is usable without Temporal
        embedded:
          list-mode: lax
          files: ["${base-path}/embedded/**", "!$test"]
          allow:
            - github.com/bprecovery/bprecovery/embedded
          deny:
            - pkg: github.com/bprecovery/bprecovery
              desc: of our folders, embedded imports nothing
        workflows:
          list-mode: lax
          files: ["${base-path}/workflows/**", "!$test"]
          allow:
            - github.com/bprecovery/bprecovery/process
            - github.com/bprecovery/bprecovery/workflows
            - github.com/bprecovery/bprecovery/internal
          deny:
            - pkg: github.com/bprecovery/bprecovery
              desc: of our folders, workflows imports only process
        activities:
          list-mode: lax
          files: ["${base-path}/activities/**", "!$test"]
          allow:
            - github.com/bprecovery/bprecovery/process
            - github.com/bprecovery/bprecovery/activities
            - github.com/bprecovery/bprecovery/internal
          deny:
            - pkg: github.com/bprecovery/bprecovery
              desc: of our folders, activities imports only process
        targets:
          list-mode: lax
          files: ["${base-path}/targets/**", "!$test"]
          allow:
            - github.com/bprecovery/bprecovery/process
            - github.com/bprecovery/bprecovery/targets
            - github.com/bprecovery/bprecovery/internal
          deny:
            - pkg: github.com/bprecovery/bprecovery
              desc: of our folders, targets imports only process
        config:
          list-mode: lax
          files: ["${base-path}/config/**", "!$test"]
          allow:
            - github.com/bprecovery/bprecovery/process
            - github.com/bprecovery/bprecovery/config
            - github.com/bprecovery/bprecovery/internal
          deny:
            - pkg: github.com/bprecovery/bprecovery
              desc: of our folders, config imports only process
        sources:
          list-mode: lax
          files: ["${base-path}/sources/**", "!$test"]
          allow:
            - github.com/bprecovery/bprecovery/process
            - github.com/bprecovery/bprecovery/journal
            - github.com/bprecovery/bprecovery/sources
            - github.com/bprecovery/bprecovery/internal
          deny:
            - pkg: github.com/bprecovery/bprecovery
              desc: of our folders, sources imports only process, journal
        worker:
          list-mode: lax
          files: ["${base-path}/worker/**", "!$test"]
          allow:
            - github.com/bprecovery/bprecovery/process
            - github.com/bprecovery/bprecovery/workflows
            - github.com/bprecovery/bprecovery/activities
            - github.com/bprecovery/bprecovery/sources
            - github.com/bprecovery/bprecovery/targets
            - github.com/bprecovery/bprecovery/journal
            - github.com/bprecovery/bprecovery/config
            - github.com/bprecovery/bprecovery/worker
            - github.com/bprecovery/bprecovery/internal
          deny:
            - pkg: github.com/bprecovery/bprecovery
              desc: of our folders, worker imports only process, workflows, activities, sources, targets, journal, config
        sql-drivers:
          list-mode: lax
          files:
            - $all
            - "!$test"
            - "!${base-path}/cmd/**"
            - "!${base-path}/examples/**"
            - "!${base-path}/tests/**"
            - "!${base-path}/internal/database/**"
            - "!${base-path}/internal/testbed/**"
          deny:
            - pkg: github.com/jackc/pgx
              desc: &no-driver a program that imports our packages chooses its own SQL driver
            - pkg: github.com/go-sql-driver/mysql
              desc: *no-driver
            - pkg: modernc.org/sqlite
              desc: *no-driver
            - pkg: github.com/bprecovery/bprecovery/internal/database
              desc: *no-driver
            - pkg: github.com/bprecovery/bprecovery/internal/testbed
              desc: the testbed is for tests, and links the SQL drivers
        temporal-server:
          list-mode: lax
          files: [$all, "!${base-path}/embedded/**"]
          deny:
            - pkg: go.temporal.io/server
              desc: &no-server only embedded links the server, which takes minutes to build
            - pkg: github.com/temporalio/ui-server
              desc: *no-server

formatters:
  enable:
    - gofmt
    - goimports

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
