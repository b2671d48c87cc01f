package team

import "time"

// Rehearse is for modelling a machine that has more cores than this one. A team that is made while it is set starts no
// workers. It runs the chunks of each task one after another, and passes their durations to Rehearse.
var Rehearse func(chunks []time.Duration)

type rehearsal struct {
	report    func([]time.Duration)
	durations []time.Duration
}

func (r *rehearsal) run(chunks, workers int, task Task) {
	r.durations = r.durations[:0]
	for chunk := range chunks {
		start := time.Now()
		task.Do(chunk, chunk*workers/chunks)
		r.durations = append(r.durations, time.Since(start))
	}
	r.report(r.durations)
}
