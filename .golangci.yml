version: "2"
linters:
  default: standard
  enable:
    - copyloopvar
    - depguard
    - errorlint
    - gocritic
    - intrange
    - misspell
    - modernize
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usetesting
  settings:
    depguard:
      # Imports point down: cmd, pipeline, stages and devices, schema, internal.
      rules:
        internal:
          files: ["${base-path}/internal/**"]
          deny:
            - pkg: github.com/pipe/pipe/pipeline
            - pkg: github.com/pipe/pipe/stages
            - pkg: github.com/pipe/pipe/devices
            - pkg: github.com/pipe/pipe/schema
        schema:
          files: ["${base-path}/schema/**"]
          deny:
            - pkg: github.com/pipe/pipe/pipeline
            - pkg: github.com/pipe/pipe/stages
            - pkg: github.com/pipe/pipe/devices
        devices:
          files: ["${base-path}/devices/**"]
          deny:
            - pkg: github.com/pipe/pipe/pipeline
            - pkg: github.com/pipe/pipe/stages
            - pkg: github.com/pipe/pipe/schema
        stages:
          files: ["${base-path}/stages/**"]
          deny:
            - pkg: github.com/pipe/pipe/pipeline
            - pkg: github.com/pipe/pipe/devices
        gorgonia:
          files: ["$all", "!${base-path}/internal/autodiff/**"]
          deny:
            - pkg: gorgonia.org/gorgonia
              desc: gorgonia stays behind internal/autodiff
  exclusions:
    presets: [std-error-handling]
    rules:
      # Inside internal, a method that implements a documented interface needs no comment of its own.
      - path: internal/
        linters: [revive]
        text: "exported method .* should have comment"
formatters:
  enable: [gofmt]
