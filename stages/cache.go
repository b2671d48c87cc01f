package stages

import (
	"slices"

	"github.com/pipe/pipe/internal/warning"
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages/internal/cachefile"
)

type cache struct {
	Path schema.Path `spec:"path" doc:"A file to keep it in, for later runs too. It is rebuilt when the source or an earlier stage changes. The default is memory."`
}

func (s *cache) compile(c *compiler, at schema.Place) {
	c.dropUnreadable()
	c.needEnd(at, "cache", "put cache before repeat")
	for _, r := range c.randomStages {
		c.faults.NamedWarnf(warning.CachedRandom, r.at, "%s comes before cache, so every pass repeats the first one's draws; move it after cache", r.kind)
	}
	c.randomStages, c.shuffled, c.streamed, c.sharesMemory = nil, false, false, false
	path := string(s.Path)
	if path == "" {
		c.needMemory("cache", c.elementBytes(), "give it a path, to keep it in a file")
		c.dataset.plan.Cache()
		return
	}
	if slices.Contains(c.dataset.cacheFiles, path) || c.dataset.train != nil && slices.Contains(c.dataset.train.cacheFiles, path) {
		c.faults.Errorf(at.At("path"), "another cache is kept in %s; give each a file of its own", path)
	} else if err := cachefile.CheckPath(c.ctx, path); err != nil {
		c.faults.Errorf(at.At("path"), "%v", err)
	}
	c.dataset.cacheFiles = append(c.dataset.cacheFiles, path)
	c.dataset.plan.CacheFile(path, c.fingerprinter())
}

// elementBytes is the size of an element's fields, as far as their shapes are known.
func (c *compiler) elementBytes() (bytes int) {
	for _, f := range c.ops.Fields {
		if f.Type.Shape.Known() {
			bytes += f.Type.Bytes() * max(c.dataset.batchSize, 1)
		}
	}
	return bytes
}
