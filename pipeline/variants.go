package pipeline

import (
	"errors"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/pipe/pipe/pipeline/internal/step"
	"github.com/pipe/pipe/pipeline/internal/train"
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages"
)

// compareSpec is the compare section.
type compareSpec struct {
	schema.Place
	Variants schema.Map[schema.Raw] `spec:"variants" doc:"For each name, overrides as --set takes them. The first is the baseline."`
	Monitor  string                 `spec:"monitor" doc:"A metric to compare in place of speed. Each variant then trains in full."`
	Mode     string                 `spec:"mode" default:"auto" enum:"auto,min,max" doc:"Which values of it are better."`
}

func (compareSpec) Shorthand() string { return "" }

// variantName is safe as the name of a folder on any system.
var variantName = regexp.MustCompile(`^[\pL\pN_][\pL\pN_.=+ -]*$`)

func (c *compareSpec) check(o train.Outline, faults *schema.Faults) {
	for _, variant := range c.Variants {
		if !variantName.MatchString(variant.Name) {
			faults.Errorf(variant.Place, "%q cannot name a variant, which may get a folder; use letters, digits, _ and -", variant.Name)
		}
	}
	if c.Has("variants") && len(c.Variants) < 2 && !c.Broken() {
		faults.Errorf(c.At("variants"), "a comparison needs two or more variants; add one, such as baseline: {}")
	}
	if c.Monitor != "" && !c.Broken() {
		o.Goal("compare", c.Monitor, c.Mode, c.Place, faults)
	} else if c.Has("mode") {
		faults.Errorf(c.At("mode"), "mode says which values of a metric are better, but none is monitored; add monitor")
	}
}

// variant is one side of a comparison.
type variant struct {
	name string
	*Plan
}

// Validate is [Compile] for the spec and each of its variants. It gives the warnings.
func Validate(path string, o Options) ([]schema.Fault, error) {
	p, err := Compile(path, o)
	if err != nil {
		return nil, err
	}
	_, err = p.writtenVariants()
	return p.warnings, err
}

// variantsOf compiles all that a comparison is between.
func variantsOf(paths []string, o Options, prefetch []string) (variants []variant, err error) {
	for _, path := range paths {
		p, err := Compile(path, o)
		if err != nil {
			return nil, err
		}
		variants = append(variants, variant{p.spec.Name, p})
	}
	switch first := variants[0].Plan; {
	case len(paths) > 1 && len(prefetch) > 0:
		return nil, usagef("give either two specs or --prefetch, not both")
	case len(paths) > 1:
		for i := range variants {
			if name := variants[i].name; !variantName.MatchString(name) || slices.ContainsFunc(variants[:i], func(v variant) bool { return v.name == name }) {
				variants[i].name = strconv.Itoa(i+1) + "-" + strings.TrimSuffix(filepath.Base(paths[i]), filepath.Ext(paths[i]))
			}
		}
	case len(prefetch) > 0:
		variants, err = first.prefetchVariants(prefetch)
	case len(first.spec.Compare.Variants) > 0:
		variants, err = first.writtenVariants()
	case first.spec.Compare.Monitor != "":
		return nil, usagef("compare.monitor compares a metric between variants, but there are none; add compare.variants")
	default:
		variants, err = first.prefetchVariants([]string{"none", "device"})
	}
	for _, v := range variants {
		if v.data[step.Train] == nil {
			return nil, usagef("%s has no data.train, so there is nothing to compare", v.name)
		}
	}
	return variants, err
}

func (p *Plan) writtenVariants() (variants []variant, err error) {
	var all SpecError
	for _, written := range p.spec.Compare.Variants {
		var faults schema.Faults
		r := p.recipe
		r.overrides = slices.Concat(r.overrides, written.Value.Overrides(&faults))
		if err = specError(&faults); err == nil {
			var compiled *Plan
			compiled, err = r.compile()
			variants = append(variants, variant{written.Name, compiled})
		}
		if failure, ok := errors.AsType[*SpecError](err); ok {
			for _, fault := range failure.Errors {
				fault.Message = "in variant " + written.Name + ": " + fault.Message
				all.Errors = append(all.Errors, fault)
			}
		}
	}
	if all.Errors != nil {
		all.Warnings = p.warnings
		return nil, &all
	}
	return variants, nil
}

func (p *Plan) prefetchVariants(strategies []string) (variants []variant, err error) {
	if len(strategies) < 2 {
		return nil, usagef("--prefetch needs two or more strategies, such as none,device:4")
	}
	for i, strategy := range strategies {
		r := p.recipe
		if r.prefetch, err = parseStrategy(strategy); err != nil {
			return nil, err
		}
		compiled, err := r.compile()
		if err != nil {
			return nil, err
		}
		if slices.Contains(strategies[:i], strategy) {
			strategy += "-" + strconv.Itoa(i+1)
		}
		variants = append(variants, variant{strategy, compiled})
	}
	return variants, nil
}

func parseStrategy(text string) (*stages.Prefetch, error) {
	name, buffer, sized := strings.Cut(text, ":")
	target, known := map[string]stages.Target{"none": stages.Nowhere, "host": stages.Host, "device": stages.Device}[name]
	count, err := strconv.Atoi(buffer)
	if !known || sized && (err != nil || count < 1 || count > maxBuffer || target == stages.Nowhere) {
		return nil, usagef("%q is not a prefetch strategy; use none, host, host:N, device or device:N, with N from 1 to %d", text, maxBuffer)
	}
	return &stages.Prefetch{To: target, Buffer: count, Pinned: target == stages.Device}, nil
}

const maxBuffer = 1024
