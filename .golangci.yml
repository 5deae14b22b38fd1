version: "2"

run:
  build-tags: [services]

formatters:
  enable: [gofumpt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/wikiflow/wikiflow]

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - intrange
    - modernize
    - nilnesserr
    - noctx
    - nolintlint
    - revive
    - rowserrcheck
    - sqlclosecheck
    - testifylint
    - unconvert
    - unparam
    - usestdlibvars
    - usetesting
  exclusions:
    presets: [std-error-handling]
  settings:
    nolintlint:
      require-explanation: true
      require-specific: true
    # These rules enforce the import direction of docs/architecture.md. Each lists the project's packages that a layer may import.
    depguard:
      rules:
        types:
          files: ["**/internal/wiki/**", "**/internal/events/event/**", "**/internal/platform/retry/**", "!$test"]
          list-mode: lax
          deny: &project [{pkg: github.com/wikiflow/wikiflow/, desc: "it violates the import direction in docs/architecture.md"}]
        config:
          files: ["**/internal/config/**", "!$test"]
          list-mode: lax
          deny: *project
          allow:
            - github.com/wikiflow/wikiflow/internal/wiki$
        platform:
          files: ["**/internal/platform/**", "!$test"]
          list-mode: lax
          deny: *project
          allow:
            - github.com/wikiflow/wikiflow/internal/platform/
            - github.com/wikiflow/wikiflow/internal/config$
            - github.com/wikiflow/wikiflow/internal/wiki$
        git:
          files: ["**/internal/git/**", "!$test"]
          list-mode: lax
          deny: *project
          allow:
            - github.com/wikiflow/wikiflow/internal/git/
            - github.com/wikiflow/wikiflow/internal/platform/
            - github.com/wikiflow/wikiflow/internal/config$
            - github.com/wikiflow/wikiflow/internal/wiki$
        mediawiki:
          files: ["**/internal/mediawiki/**", "!$test"]
          list-mode: lax
          deny: *project
          allow:
            - github.com/wikiflow/wikiflow/internal/mediawiki
            - github.com/wikiflow/wikiflow/internal/platform/
            - github.com/wikiflow/wikiflow/internal/config$
            - github.com/wikiflow/wikiflow/internal/wiki$
        events:
          files: ["**/internal/events/**", "!$test"]
          list-mode: lax
          deny: *project
          allow:
            - github.com/wikiflow/wikiflow/internal/events/
            - github.com/wikiflow/wikiflow/internal/mediawiki
            - github.com/wikiflow/wikiflow/internal/platform/
            - github.com/wikiflow/wikiflow/internal/config$
            - github.com/wikiflow/wikiflow/internal/wiki$
        citations:
          files: ["**/internal/citations/**", "!$test"]
          list-mode: lax
          deny: *project
          allow:
            - github.com/wikiflow/wikiflow/internal/citations
            - github.com/wikiflow/wikiflow/internal/events/
            - github.com/wikiflow/wikiflow/internal/mediawiki
            - github.com/wikiflow/wikiflow/internal/platform/
            - github.com/wikiflow/wikiflow/internal/config$
            - github.com/wikiflow/wikiflow/internal/wiki$
        jobs:
          files: ["**/internal/jobs/**", "!$test"]
          list-mode: lax
          deny: *project
          allow:
            - github.com/wikiflow/wikiflow/internal/jobs
            - github.com/wikiflow/wikiflow/internal/events/
            - github.com/wikiflow/wikiflow/internal/platform/
            - github.com/wikiflow/wikiflow/internal/config$
            - github.com/wikiflow/wikiflow/internal/wiki$
        mirror:
          files: ["**/internal/mirror/**", "!$test"]
          list-mode: lax
          deny: *project
          allow:
            - github.com/wikiflow/wikiflow/internal/mirror
            - github.com/wikiflow/wikiflow/internal/events/
            - github.com/wikiflow/wikiflow/internal/mediawiki
            - github.com/wikiflow/wikiflow/internal/git/
            - github.com/wikiflow/wikiflow/internal/platform/
            - github.com/wikiflow/wikiflow/internal/config$
            - github.com/wikiflow/wikiflow/internal/wiki$
        purge:
          files: ["**/internal/purge/**", "!$test"]
          list-mode: lax
          deny: *project
          allow:
            - github.com/wikiflow/wikiflow/internal/purge
            - github.com/wikiflow/wikiflow/internal/events/
            - github.com/wikiflow/wikiflow/internal/platform/
            - github.com/wikiflow/wikiflow/internal/config$
            - github.com/wikiflow/wikiflow/internal/wiki$
        relay:
          files: ["**/internal/relay/**", "!$test"]
          list-mode: lax
          deny: *project
          allow:
            - github.com/wikiflow/wikiflow/internal/relay
            - github.com/wikiflow/wikiflow/internal/events/
            - github.com/wikiflow/wikiflow/internal/platform/
            - github.com/wikiflow/wikiflow/internal/config$
            - github.com/wikiflow/wikiflow/internal/wiki$
        script:
          files: ["**/internal/script/**", "!$test"]
          list-mode: lax
          deny: *project
          allow:
            - github.com/wikiflow/wikiflow/internal/script
            - github.com/wikiflow/wikiflow/internal/events/
            - github.com/wikiflow/wikiflow/internal/platform/
            - github.com/wikiflow/wikiflow/internal/config$
            - github.com/wikiflow/wikiflow/internal/wiki$
        history:
          files: ["**/internal/history/**", "!$test"]
          list-mode: lax
          deny: *project
          allow:
            - github.com/wikiflow/wikiflow/internal/history
            - github.com/wikiflow/wikiflow/internal/mirror$
            - github.com/wikiflow/wikiflow/internal/mirror/catalog$
            - github.com/wikiflow/wikiflow/internal/mirror/payload$
            - github.com/wikiflow/wikiflow/internal/citations/cite$
            - github.com/wikiflow/wikiflow/internal/git/
            - github.com/wikiflow/wikiflow/internal/platform/
            - github.com/wikiflow/wikiflow/internal/config$
            - github.com/wikiflow/wikiflow/internal/wiki$
        payload:
          files: ["**/internal/mirror/payload/**", "!$test"]
          list-mode: lax
          deny: *project
          allow:
            - github.com/wikiflow/wikiflow/internal/wiki$
        app:
          files: ["**/internal/app/**", "!$test"]
          list-mode: lax
          deny: *project
          allow:
            - github.com/wikiflow/wikiflow/internal/
        api:
          files: ["**/api/*.go", "!$test"]
          list-mode: lax
          deny: *project
          allow:
            - github.com/wikiflow/wikiflow/internal/
            - github.com/wikiflow/wikiflow/web$
        activities:
          files: ["**/activities/*.go", "!$test"]
          list-mode: lax
          deny: *project
          allow:
            - github.com/wikiflow/wikiflow/internal/
            - github.com/wikiflow/wikiflow/workflows$
        worker:
          files: ["**/worker/*.go", "!$test"]
          list-mode: lax
          deny: *project
          allow:
            - github.com/wikiflow/wikiflow/internal/
            - github.com/wikiflow/wikiflow/activities$
            - github.com/wikiflow/wikiflow/workflows$
        workflows:
          files: ["**/workflows/*.go", "!$test"]
          list-mode: strict
          allow:
            - cmp$
            - errors$
            - slices$
            - time$
            - go.temporal.io/api/enums/v1$
            - go.temporal.io/sdk/temporal$
            - go.temporal.io/sdk/workflow$
            - github.com/wikiflow/wikiflow/internal/events/event$
            - github.com/wikiflow/wikiflow/internal/mirror/payload$
            - github.com/wikiflow/wikiflow/internal/wiki$
        temporal-sdk:
          files: ["**/internal/**", "**/api/*.go"]
          deny:
            - {pkg: go.temporal.io/sdk, desc: "declare an interface, and implement it in worker"}
        temporal-server:
          files: ["$all", "!**/internal/platform/temporalserver/*.go"]
          deny:
            - {pkg: go.temporal.io/server, desc: it takes minutes to compile}
        embedded-server:
          files: ["$all", "!**/cmd/wikiflow/*.go"]
          list-mode: lax
          allow: [github.com/wikiflow/wikiflow/internal/platform/temporalserver/embedded]
          deny:
            - {pkg: github.com/wikiflow/wikiflow/internal/platform/temporalserver, desc: unit tests must not compile the server}
        product:
          files: ["$all", "!$test", "!**/internal/testutil/**", "!**/cmd/demo/*.go"]
          deny:
            - {pkg: testing, desc: test code stays out of the binary}
            - {pkg: github.com/wikiflow/wikiflow/internal/testutil, desc: test code stays out of the binary}
