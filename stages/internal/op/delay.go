package op

import (
	"time"

	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/stages/internal/sample"
)

type delay struct {
	Duration time.Duration `spec:"duration,required" doc:"How long each sample takes."`
	Target
}

func (*delay) traits() trait                               { return keepsBytes | perSample }
func (*delay) output(in sample.Field) (tensor.Type, error) { return in.Type, nil }

func (d *delay) newNode(sample.Field) node {
	timer := time.NewTimer(d.Duration)
	timer.Stop()
	return &delayNode{duration: d.Duration, timer: timer}
}

type delayNode struct {
	alias
	duration time.Duration
	timer    *time.Timer
}

func (s *delayNode) bind(b binding) error {
	start := time.Now()
	s.timer.Reset(s.duration)
	select {
	case <-s.timer.C:
	case <-b.ctx.Done():
		return b.ctx.Err()
	}
	b.runner.sample.Waited += time.Since(start)
	return s.alias.bind(b)
}
