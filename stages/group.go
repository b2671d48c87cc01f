package stages

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"math/bits"
	"regexp"
	"slices"
	"strconv"

	"github.com/pipe/pipe/internal/random"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/internal/warning"
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages/internal/flow"
	"github.com/pipe/pipe/stages/internal/sample"
	"github.com/pipe/pipe/stages/internal/source"
)

// Group says which samples a Part keeps on one side, as scikit-learn's StratifiedGroupKFold does. Decode it from a spec.
type Group struct {
	Place schema.Place
	Name  string // "file", or a field
	Match groupPattern
}

type groupPattern struct {
	Pattern string `spec:"pattern,required" doc:"A regular expression. Its first group, in a sample's name, is the key."`
}

func (groupPattern) Shorthand() string { return "" }

// Forms implements schema.Union.
func (g *Group) Forms() []any { return []any{&g.Name, &g.Match} }

// grouper gives the group of each of a source's samples, as any number. It is told how many samples there are.
type grouper func(ctx context.Context, samples int) ([]int, error)

// grouping is a source whose samples are to be grouped.
type grouping struct {
	part  Part
	plan  flow.Plan
	keys  numbering[string] // shared by the parts of a combined source, since a group may lie in several
	alone bool              // whether it is the only source
}

// compileGroup gives nil after a fault.
func (c *compiler) compileGroup(s grouping) grouper {
	g, fields := s.part.Group, s.plan.Source.Info().Fields
	if g.Place.Broken() || fields == nil {
		return nil
	}
	switch field := sample.Index(fields, g.Name); {
	case field >= 0:
		return s.byField(field)
	case g.Name == "file":
		return c.groupByFile(s)
	case g.Name == "" && g.Match.Pattern != "":
		return c.groupByPattern(s)
	}
	c.faults.Errorf(g.Place, "group is file, {pattern: …} or a field of the source, and there is no field %q%s",
		g.Name, schema.Suggest(g.Name, append(sample.Names(fields), "file")))
	return nil
}

func (s grouping) byField(field int) grouper {
	return func(ctx context.Context, samples int) ([]int, error) {
		groups := make([]int, samples)
		err := s.plan.VisitSourceField(ctx, field, func(index int, value tensor.Tensor) {
			if index < samples {
				sum := sha256.Sum256(value.Data)
				groups[index] = s.keys.of(string(sum[:]))
			}
		})
		return groups, err
	}
}

func (c *compiler) groupByFile(s grouping) grouper {
	files, ok := s.plan.Source.(source.Filer)
	if !ok {
		c.faults.Errorf(s.part.Group.Place, "the samples of %s do not come from separate files; add a field that holds each sample's group, and name that", s.plan.Kind)
		return nil
	}
	c.checkGroups(s, files.FileCount())
	return func(ctx context.Context, _ int) ([]int, error) {
		numbers, err := files.FileNumbers(ctx)
		groups, earlier := make([]int, len(numbers)), len(s.keys)
		for i, number := range numbers {
			groups[i] = s.keys.of(fmt.Sprint(earlier, " ", number))
		}
		return groups, err
	}
}

func (c *compiler) groupByPattern(s grouping) grouper {
	plan, at := s.plan, s.part.Group.Place.At("pattern")
	pattern, err := regexp.Compile(s.part.Group.Match.Pattern)
	_, named := plan.Source.(source.Namer)
	switch {
	case err != nil:
		c.faults.Errorf(at, "%v", err)
		return nil
	case pattern.NumSubexp() == 0:
		c.faults.Errorf(at, "the pattern has no group; put parentheses around the part that related samples share, as in '(patient[0-9]+)_'")
		return nil
	case !named:
		c.faults.Errorf(at, "the samples of %s have no names to match; add a field that holds each sample's group, and name that", plan.Kind)
		return nil
	}
	if _, late := plan.Source.(source.Preparer); late { // Its names are not known until its files have been read.
		return func(_ context.Context, samples int) ([]int, error) { return s.matchNames(pattern, samples) }
	}
	groups, err := s.matchNames(pattern, plan.Source.Info().Len)
	if err != nil {
		c.faults.Errorf(at, "%v", err)
		return nil
	}
	c.checkGroups(s, len(collectGroups(groups, nil)))
	return func(context.Context, int) ([]int, error) { return groups, nil }
}

func (s grouping) matchNames(pattern *regexp.Regexp, samples int) ([]int, error) {
	plan, groups := s.plan, make([]int, max(samples, 0))
	for i := range groups {
		name := plan.SampleName(i)
		if i == 0 && name == "0" && plan.SampleName(samples-1) == strconv.Itoa(samples-1) {
			return nil, errors.New("the samples have only numbers, and no names to match; give a table the option id, or group by a field")
		}
		match := pattern.FindStringSubmatch(name)
		if match == nil || match[1] == "" {
			return nil, fmt.Errorf("the pattern %s finds no group in the sample named %q; it must match every name", pattern, name)
		}
		groups[i] = s.keys.of(match[1])
	}
	return groups, nil
}

// numbering numbers keys from 1, in the order in which it meets them.
type numbering[K comparable] map[K]int

func (n numbering[K]) of(key K) int {
	if n[key] == 0 {
		n[key] = len(n) + 1
	}
	return n[key]
}

// checkGroups is for the groups that can be counted before any sample is read.
func (c *compiler) checkGroups(s grouping, count int) {
	p := s.part
	switch err := p.checkGroups(count); {
	case !s.alone:
	case err != nil:
		c.faults.Errorf(p.Group.Place, "%v", err)
	case count == s.plan.Source.Info().Len:
		c.faults.NamedWarnf(warning.NoEffect, p.Group.Place, "each of the %d samples is a group of its own, so group keeps none together; "+
			"give a pattern for the part of their names that related samples share", count)
	}
}

func (p Part) checkGroups(count int) error {
	if needed := max(p.Folds, 2); count < needed {
		return fmt.Errorf("data.train has too few groups to have some on both sides of every split: %d, where it needs %d; choose a finer group", count, needed)
	}
	return nil
}

// sampleGroup is samples that stay together.
type sampleGroup struct {
	samples []int
	class   float64 // the commonest among them
}

// collectGroups lists the groups in the order of their first samples. The classes may be nil.
func collectGroups(numbers []int, classes []float64) []sampleGroup {
	var groups []sampleGroup
	positions := numbering[int]{}
	for index, number := range numbers {
		at := positions.of(number) - 1
		if at == len(groups) {
			groups = append(groups, sampleGroup{})
		}
		groups[at].samples = append(groups[at].samples, index)
	}
	if classes == nil {
		return groups
	}
	for i := range groups {
		g, counts := &groups[i], map[float64]int{}
		for _, index := range g.samples {
			if counts[classes[index]]++; counts[classes[index]] > counts[g.class] {
				g.class = classes[index]
			}
		}
	}
	return groups
}

// holdOutGroups marks the samples of the held-out groups. It deals the groups out class by class, each to the side or
// the fold that is furthest below its share. Large groups go first, so that small ones can even out the sizes.
func (p Part) holdOutGroups(groups []sampleGroup, key random.Key, held []bool) {
	slices.SortFunc(groups, func(a, b sampleGroup) int {
		return cmp.Or(
			cmp.Compare(a.class, b.class),
			cmp.Compare(bits.Len(uint(len(b.samples))), bits.Len(uint(len(a.samples)))),
			cmp.Compare(key.Uint64(a.samples[0]), key.Uint64(b.samples[0])))
	})
	shares, heldSide := []float64{1 - p.Split, p.Split}, 1
	if p.Folds > 0 {
		shares, heldSide = slices.Repeat([]float64{1}, p.Folds), p.Fold
	}
	sizes := make([]int, len(shares))
	for i, g := range groups {
		fullness := func(side int) float64 { return (float64(sizes[side]) + float64(len(g.samples))/2) / shares[side] }
		side := 0
		for other := range sizes {
			if fullness(other) < fullness(side) {
				side = other
			}
		}
		if empty := slices.Index(sizes, 0); i == len(groups)-1 && empty >= 0 { // A small share still gets one group.
			side = empty
		}
		sizes[side] += len(g.samples)
		for _, index := range g.samples {
			held[index] = side == heldSide
		}
	}
}
