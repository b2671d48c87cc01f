// Package collective joins the processes that an MPI launcher started, through the MPI library of the machine.
package collective

import (
	"os"
	"strconv"
)

// Launch is a process's place among those that a launcher started.
type Launch struct {
	Rank, Size           int
	LocalRank, LocalSize int // among those on this machine

	libraries []string // that go with the launcher, the likeliest first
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

// Launched reads the launcher's variables. A process that was started alone is rank 0 of 1.
func Launched() Launch {
	for _, launcher := range launchers {
		var numbers [4]int
		for i, name := range launcher.variables {
			numbers[i], _ = strconv.Atoi(os.Getenv(name)) // One that is not set counts as 0.
		}
		if numbers[1] > 1 {
			return Launch{numbers[0], numbers[1], numbers[2], max(numbers[3], 1), launcher.libraries}
		}
	}
	return Launch{Size: 1, LocalSize: 1}
}
