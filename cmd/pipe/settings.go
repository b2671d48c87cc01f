package main

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/go-hclog"
	"github.com/knadh/koanf/parsers/yaml"
	"github.com/knadh/koanf/providers/confmap"
	"github.com/knadh/koanf/providers/env/v2"
	"github.com/knadh/koanf/providers/file"
	"github.com/knadh/koanf/v2"

	"github.com/pipe/pipe/devices"
	"github.com/pipe/pipe/internal/storage"
	"github.com/pipe/pipe/schema"
)

// settings are the runner's own: what belongs to a machine or a person, and not to a spec.
type settings struct {
	LogLevel  string            `koanf:"log_level"`
	LogFormat string            `koanf:"log_format"`
	Device    string            `koanf:"device"`
	Runs      string            `koanf:"runs"`
	Libraries devices.Libraries `koanf:"libraries"`
	Cache     cacheSettings     `koanf:"cache"`
}

type cacheSettings struct {
	Dir  string    `koanf:"dir"`
	Size cacheSize `koanf:"size"`
}

// cacheSize is a type of its own so that koanf reads it as a spec would.
type cacheSize schema.Bytes

func (s *cacheSize) UnmarshalText(text []byte) error {
	size, err := schema.ParseBytes(string(text))
	*s = cacheSize(size)
	return err
}

// defaults has every key. Each can also be set as PIPE_KEY, in capitals and with _ for the dot.
var defaults = map[string]any{
	"log_level": "info", "log_format": "text", "device": devices.Auto, "runs": "runs",
	"libraries.cuda": "", "libraries.cublas": "", "libraries.cudnn": "", "libraries.nccl": "", "libraries.mpi": "",
	"libraries.own_kernels": false, "libraries.kernel_times": "",
	"cache.dir": "", "cache.size": storage.DefaultCacheSize,
}

// loadSettings reads the defaults, the settings file, the environment and the --log-level flag. Each overrides those before it.
func loadSettings(logLevel string) (s settings, err error) {
	k := koanf.New(".")
	if err := k.Load(confmap.Provider(defaults, "."), nil); err != nil {
		return s, err
	}
	known := k.Keys()

	if path := settingsFile(); path != "" {
		if err := k.Load(file.Provider(path), yaml.Parser()); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return s, fmt.Errorf("%s: %w", path, err)
		}
		for _, key := range k.Keys() {
			if !slices.Contains(known, key) {
				return s, fmt.Errorf("%s: %q is not a setting%s", path, key, schema.Suggest(key, known))
			}
		}
	}
	fromVariable := func(name, value string) (string, any) {
		for _, key := range known {
			if value != "" && name == "PIPE_"+strings.ToUpper(strings.ReplaceAll(key, ".", "_")) {
				return key, value
			}
		}
		return "", nil // Specs may use PIPE_ variables of their own.
	}
	if err := k.Load(env.Provider(".", env.Opt{Prefix: "PIPE_", TransformFunc: fromVariable}), nil); err != nil {
		return s, err
	}
	if err := k.Unmarshal("", &s); err != nil {
		return s, fmt.Errorf("in the settings: %w", err)
	}
	s.LogLevel = cmp.Or(logLevel, s.LogLevel)
	return s, s.check()
}

func settingsFile() string {
	dir := os.Getenv("XDG_CONFIG_HOME")
	if dir == "" {
		home, err := os.UserHomeDir()
		if err != nil {
			return ""
		}
		dir = filepath.Join(home, ".config")
	}
	return filepath.Join(dir, "pipe", "config.yaml")
}

func (s settings) check() error {
	if s.level() == hclog.NoLevel {
		return fmt.Errorf("%q is not a log level; use debug, info, warn, error or off", s.LogLevel)
	}
	if s.LogFormat != "text" && s.LogFormat != "json" {
		return fmt.Errorf("%q is not a log format; use text or json", s.LogFormat)
	}
	if s.Cache.Size <= 0 {
		return errors.New("cache.size must be above 0, such as 50GB")
	}
	if strings.HasPrefix(s.Cache.Dir, "~") || storage.IsRemote(s.Cache.Dir) {
		return fmt.Errorf("cache.dir is %q, but must be a local folder's path, written in full", s.Cache.Dir)
	}
	return nil
}

func (s settings) level() hclog.Level { return hclog.LevelFromString(s.LogLevel) }

func (s settings) timeFormat() string {
	if s.LogFormat == "json" {
		return hclog.TimeFormatJSON
	}
	return "15:04:05.000"
}
