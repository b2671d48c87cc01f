// Package collective joins the processes that an MPI launcher started, through the MPI library of the machine.
package collective

import (
	"os"
	"strconv"
	"sync/atomic"
)

// Launch is a process's place among those that a launcher started.
type Launch struct {
	Rank, Size           int
	LocalRank, LocalSize int // among those on this machine

	libraries  []string // that go with the launcher, the likeliest first
	knowsLocal bool     // whether the launcher gave LocalRank and LocalSize
}

var (
	openMPI = []string{"libmpi.so.40", "libmpi.so", "libmpi.40.dylib"}
	mpich   = []string{"libmpich.so.12", "libmpi.so.12", "libmpi.so", "libmpi.12.dylib"}
)

// launchers lists the variables that each launcher sets: rank, size, local rank and local size.
var launchers = []struct {
	variables [4]string
	libraries []string
}{
	{[4]string{"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_SIZE"}, openMPI},
	{[4]string{"PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID", "MPI_LOCALNRANKS"}, mpich},
}

// joined is the process's place once it has joined the others, which it can do only once.
var joined atomic.Pointer[Launch]

// Launched reads the launcher's variables. A process that was started alone is rank 0 of 1.
//
// Some launchers, such as Slurm's srun, do not say which ranks share a machine. Until Join has found that out, the
// process counts as alone on its machine.
func Launched() Launch {
	if launch := joined.Load(); launch != nil {
		return *launch
	}
	for _, launcher := range launchers {
		var numbers [4]int
		for i, name := range launcher.variables {
			numbers[i], _ = strconv.Atoi(os.Getenv(name)) // One that is not set counts as 0.
		}
		if numbers[1] > 1 {
			knowsLocal := os.Getenv(launcher.variables[2]) != "" && numbers[3] > 0
			return Launch{numbers[0], numbers[1], numbers[2], max(numbers[3], 1), launcher.libraries, knowsLocal}
		}
	}
	return Launch{Size: 1, LocalSize: 1}
}
