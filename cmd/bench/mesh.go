package main

import (
	"context"
	"fmt"
	"os/exec"
)

// mesh prints how much faster two devices of one thread each train the U-Net than one does.
func (b *bench) mesh(ctx context.Context) error {
	replicated := []contender{
		b.pipeContender(unet, "1 device", "device.threads=1"),
		b.pipeContender(unet, "2 replicas", "device.threads=2", "device.mesh.replicas=2"),
	}
	if _, err := exec.LookPath("mpirun"); err == nil {
		replicated = append(replicated, onTwoRanks(b.pipeContender(unet, "2 MPI ranks", "device.threads=1")))
	} else {
		fmt.Fprint(b.out, "MPI is left out: there is no mpirun.\n\n")
	}
	staged := []contender{
		b.pipeContender(unet, "1 device, accumulate 8", "device.threads=1", "train.accumulate=8"),
		b.pipeContender(unet, "2 stages, accumulate 8", "device.threads=2", "train.accumulate=8", "device.mesh.stages=2"),
	}

	b.table("The unet workload, with one thread for each device.", "mesh", "samples a second", "over 1 device")
	for _, contenders := range [][]contender{replicated, staged} {
		results, err := b.measureInTurns(ctx, unet, contenders...)
		if err != nil {
			return err
		}
		for i, r := range results {
			b.row(contenders[i].name, r.String(), ratio(r.rate(), results[0].rate()))
		}
	}
	return nil
}

func onTwoRanks(c contender) contender {
	alone := c.command
	c.command = func(size, samples int) []string {
		return append([]string{"mpirun", "-n", "2", "--bind-to", "none"}, alone(size, samples)...)
	}
	return c
}
