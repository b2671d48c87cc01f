//go:build !linux

package main

import "os"

func resetOwnPeak() {}

func peakMemory(*os.ProcessState) int64 { return 0 }
