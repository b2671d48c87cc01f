version: "2"
linters:
  default: standard
  enable:
    - copyloopvar
    - depguard
    - errorlint
    - forbidigo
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
        # Within stages: flow, then cachefile, op and source, then sample. No kind of source imports another.
        stages-internal:
          files:
            - "${base-path}/stages/internal/**"
            - "!$test"
            - "!${base-path}/stages/internal/source/sourcetest/**"
          deny:
            - pkg: github.com/pipe/pipe/stages$
        below-flow:
          files:
            - "${base-path}/stages/internal/{cachefile,op,sample,source}/**"
          deny:
            - pkg: github.com/pipe/pipe/stages/internal/flow
        beside-sources:
          files:
            - "${base-path}/stages/internal/{cachefile,op,sample}/**"
          deny:
            - pkg: github.com/pipe/pipe/stages/internal/source
        sources:
          files:
            - "${base-path}/stages/internal/source/**"
            - "!$test"
          deny:
            - pkg: github.com/pipe/pipe/stages/internal/cachefile
            - pkg: github.com/pipe/pipe/stages/internal/op
            - pkg: github.com/pipe/pipe/stages/internal/source/
        # The command source needs os for the pipe from its program.
        files:
          files:
            - "${base-path}/stages/**"
            - "!$test"
            - "!${base-path}/stages/internal/source/sourcetest/**"
            - "!${base-path}/stages/internal/source/command/process.go"
          deny:
            - pkg: os$
              desc: reach files through internal/storage
            - pkg: io/ioutil
              desc: reach files through internal/storage
        # Within pipeline: compare, peek and serve, then run, then infer, report and session, then spec, then result, then the rest.
        pipeline-commands:
          files:
            - "${base-path}/pipeline/internal/**"
            - "!$test"
          deny:
            - pkg: github.com/pipe/pipe/pipeline/internal/compare
            - pkg: github.com/pipe/pipe/pipeline/internal/peek
            - pkg: github.com/pipe/pipe/pipeline/internal/serve
        pipeline-run:
          files:
            - "${base-path}/pipeline/internal/**"
            - "!$test"
            - "!${base-path}/pipeline/internal/compare/**"
          deny:
            - pkg: github.com/pipe/pipe/pipeline/internal/run
        pipeline-session:
          files:
            - "${base-path}/pipeline/internal/**"
            - "!$test"
            - "!${base-path}/pipeline/internal/{compare,run,serve}/**"
          deny:
            - pkg: github.com/pipe/pipe/pipeline/internal/infer
            - pkg: github.com/pipe/pipe/pipeline/internal/report
            - pkg: github.com/pipe/pipe/pipeline/internal/session
        pipeline-spec:
          files:
            - "${base-path}/pipeline/internal/**"
            - "!$test"
            - "!${base-path}/pipeline/internal/{compare,peek,serve,run,infer,report,session,spec}/**"
          deny:
            - pkg: github.com/pipe/pipe/pipeline/internal/spec
            - pkg: github.com/pipe/pipe/pipeline/internal/result
        # The passes know the IR and no back end. Neither the IR, its gradients nor the kernels know the passes.
        passes:
          files:
            - "${base-path}/internal/program/**"
            - "!$test"
          deny:
            - pkg: github.com/pipe/pipe/internal/autodiff
            - pkg: github.com/pipe/pipe/internal/device
            - pkg: github.com/pipe/pipe/internal/executor
            - pkg: github.com/pipe/pipe/internal/expr
            - pkg: github.com/pipe/pipe/internal/kernel
        below-passes:
          files:
            - "${base-path}/internal/{autodiff,kernel,program,reference}/**"
            - "!$test"
          deny:
            - pkg: github.com/pipe/pipe/internal/program/passes
        storage:
          files:
            - "$all"
            - "!${base-path}/internal/storage/**"
          deny:
            - pkg: github.com/bmatcuk/doublestar
              desc: use storage.Find or storage.Glob
            - pkg: github.com/google/renameio
              desc: use storage.Create or storage.Write
        gorgonia:
          files: ["$all", "!${base-path}/internal/autodiff/**"]
          deny:
            - pkg: gorgonia.org/gorgonia
              desc: gorgonia stays behind internal/autodiff
    forbidigo:
      analyze-types: true
      forbid:
        - pattern: ^(filepath\.(Glob|Walk|WalkDir|EvalSymlinks)|safetensors\.Open|zip\.OpenReader)$
          msg: reach files through internal/storage
  exclusions:
    presets: [std-error-handling]
    rules:
      # Only the input pipeline must reach files through internal/storage.
      - path-except: ^stages/
        linters: [forbidigo]
      - path: _test\.go$
        linters: [forbidigo]
      # Inside internal, a method that implements a documented interface needs no comment of its own.
      - path: internal/
        linters: [revive]
        text: "exported method .* should have comment"
formatters:
  enable: [gofmt, gci]
  settings:
    gci:
      sections: [standard, default, localmodule]
