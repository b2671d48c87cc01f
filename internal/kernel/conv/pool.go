package conv

import (
	"github.com/pipe/pipe/internal/kernel/gemm"
	"github.com/pipe/pipe/internal/kernel/team"
)

// workerPool runs a task on only the workers that have scratch memory. Under a memory limit, that can be fewer
// than the team has.
type workerPool struct {
	threads int
	task    team.Task
	ranges  gemm.Split // the task's chunks, as one range for each worker
}

// run is like Team.Run, but passes the task only worker numbers below p.threads.
func (p *workerPool) run(t *team.Team, chunks int, task team.Task) {
	if t.Size() <= p.threads {
		t.Run(chunks, task)
		return
	}
	p.task, p.ranges = task, gemm.SplitInto(chunks, p.threads, 1)
	t.Run(p.ranges.Count, (*rangeTask)(p))
}

// rangeTask is the task that the team runs for a workerPool. Each of its chunks is one worker's whole range.
type rangeTask workerPool

func (s *rangeTask) Do(worker, _ int) {
	chunks := s.ranges.At(worker)
	for chunk := chunks.From; chunk < chunks.End(); chunk++ {
		s.task.Do(chunk, worker)
	}
}
