package main

import (
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/pipe/pipe/pipeline"
)

// sampleCount is the value of validate's --data: all, or a number.
type sampleCount struct {
	given bool
	most  int // 0 for all
}

func (*sampleCount) Type() string   { return "N" }
func (*sampleCount) String() string { return "" }

func (c *sampleCount) Set(text string) (err error) {
	if c.given, c.most = true, 0; text == "all" {
		return nil
	}
	if c.most, err = strconv.Atoi(text); err != nil || c.most < 1 {
		return errors.New("give a number of samples, as in --data=1000, or only --data for all")
	}
	return nil
}

func (a *app) showReading(dataset string, done, total int) {
	describe := func() string { return "reading data." + dataset }
	if a.progress.show(done, total, describe) {
		a.options.Logger.Info(describe(), "samples_done", done, "of", total)
	}
}

// mostShown is how many classes or failures the text lists. The JSON has more.
const mostShown = 10

func printDataReport(w io.Writer, r pipeline.DataReport) {
	facts := []string{count(r.Samples, "sample")}
	note := func(n int, what string) {
		if n > 0 {
			facts = append(facts, grouped(n)+" "+what)
		}
	}
	if r.Read < r.Samples {
		note(r.Read, "read")
	}
	note(r.Unreadable, "unreadable")
	note(r.AlsoInTrain, "also in data.train")
	if r.LeftOut > 0 {
		facts = append(facts, count(r.LeftOut, "row")+" left out")
	}
	fmt.Fprintf(w, "data.%s: %s\n", r.Name, strings.Join(facts, ", "))
	t := new(table)
	for _, f := range r.Fields {
		t.row("  "+f.Name, fmt.Sprint(f.DType, " ", strings.ReplaceAll(fmt.Sprint(f.Shape), " ", ", ")), describeValues(f))
	}
	fmt.Fprint(w, t)
	for _, failure := range r.Failures[:min(len(r.Failures), mostShown)] {
		fmt.Fprintf(w, "  unreadable: %s\n", failure.Error)
	}
	if r.Unreadable > mostShown {
		fmt.Fprintf(w, "  and %s more\n", grouped(r.Unreadable-mostShown))
	}
}

func describeValues(f pipeline.FieldReport) string {
	parts := []string{"no finite values"}
	if f.Min != nil && f.DType.IsFloat() {
		parts[0] = fmt.Sprintf("%.6g to %.6g", *f.Min, *f.Max)
	} else if f.Min != nil {
		parts[0] = fmt.Sprintf("%.0f to %.0f", *f.Min, *f.Max)
	}
	if f.NaNs > 0 {
		parts = append(parts, count(f.NaNs, "NaN"))
	}
	if f.Infinities > 0 {
		parts = append(parts, grouped(f.Infinities)+" infinite")
	}
	var classes []string
	for _, c := range f.Classes[:min(len(f.Classes), mostShown)] {
		if c.Name == "" {
			c.Name = strconv.Itoa(c.Class)
		}
		classes = append(classes, fmt.Sprintf("%s (%s)", c.Name, grouped(c.Count)))
	}
	if len(f.Classes) > mostShown {
		classes = append(classes, fmt.Sprintf("and %s more", grouped(len(f.Classes)-mostShown)))
	}
	if classes != nil {
		parts = append(parts, "classes "+strings.Join(classes, ", "))
	}
	return strings.Join(parts, "; ")
}
