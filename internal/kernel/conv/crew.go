package conv

import (
	"github.com/pipe/pipe/internal/kernel/gemm"
	"github.com/pipe/pipe/internal/kernel/team"
)

// crew keeps a task to as many workers as have scratch, which under a limit may be fewer than the team has.
type crew struct {
	threads int
	task    team.Task
	shares  gemm.Split // of the task's chunks
}

// spread is Team.Run with workers numbered below c.threads.
func (c *crew) spread(t *team.Team, chunks int, task team.Task) {
	if t.Size() <= c.threads {
		t.Run(chunks, task)
		return
	}
	c.task, c.shares = task, gemm.SplitInto(chunks, c.threads, 1)
	t.Run(c.shares.Count, (*shares)(c))
}

// shares is the task whose chunks each stand for one worker of a crew.
type shares crew

func (s *shares) Do(worker, _ int) {
	chunks := s.shares.At(worker)
	for chunk := chunks.From; chunk < chunks.End(); chunk++ {
		s.task.Do(chunk, worker)
	}
}
