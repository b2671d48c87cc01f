package devices

import "github.com/pipe/pipe/devices/internal/collective"

// World is the processes that share a run.
type World = collective.World

// Rank gives this process's number among those that mpirun started, and their count. Alone, it is 0 of 1.
func Rank() (rank, ranks int) {
	launch := collective.Launched()
	return launch.Rank, launch.Size
}

// Join connects to the other processes that mpirun started, if there are any.
func Join(libraries Libraries) (*World, error) { return collective.Join(libraries.MPI) }

// Alone is the world of a process that joins no others.
func Alone() *World { return &World{Launch: collective.Launch{Size: 1, LocalSize: 1}} }
