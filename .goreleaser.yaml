# "goreleaser release" publishes a tag; "goreleaser build --snapshot --clean" only builds, into dist/.
version: 2
project_name: pipe

builds:
  - main: ./cmd/pipe
    env: [CGO_ENABLED=0]
    goos: [linux, darwin, windows]
    goarch: [amd64, arm64]
    flags: [-trimpath, -buildvcs=true]
    ldflags: [-s -w] # The go command itself records the tag, for "pipe version".
    mod_timestamp: "{{ .CommitTimestamp }}"

archives:
  - formats: [tar.gz]
    format_overrides:
      - goos: windows
        formats: [zip]
    files: [LICENSE, README.md, schema/pipe.schema.json, docs/*.md, examples/*.yaml]

checksum:
  name_template: checksums.txt

release:
  github: {owner: pipe, name: pipe}
