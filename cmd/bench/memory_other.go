//go:build !linux

package main

import "os"

func forgetOwnPeak() {}

func peakMemory(*os.ProcessState) int64 { return 0 }
