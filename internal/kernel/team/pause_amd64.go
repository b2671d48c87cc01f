package team

// pause tells the processor that this thread is spinning, which leaves the core to its other hardware thread.
func pause()
