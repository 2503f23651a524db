package main

import (
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"
)

const progressInterval = 200 * time.Millisecond

// showProgress redraws one line of a terminal until stop is called. total is
// negative if it is not known.
func showProgress(w io.Writer, received *atomic.Int64, total int64) (stop func()) {
	start, width := time.Now(), 0
	draw := func(end string) {
		// Spaces erase the previous line. Not every console knows the escape sequence for that.
		line := progressLine(received.Load(), total, time.Since(start))
		width = max(width, len(line))
		_, _ = fmt.Fprintf(w, "\r%-*s%s", width, line, end)
	}
	var wg sync.WaitGroup
	done := make(chan struct{})
	wg.Go(func() {
		for tick := time.Tick(progressInterval); ; {
			select {
			case <-tick:
				draw("")
			case <-done:
				draw("\n")
				return
			}
		}
	})
	return func() {
		close(done)
		wg.Wait()
	}
}

func progressLine(received, total int64, elapsed time.Duration) string {
	line := formatSize(float64(received))
	if total > 0 {
		line = fmt.Sprintf("%3d%%  %s of %s", 100*received/total, line, formatSize(float64(total)))
	}
	if elapsed >= progressInterval { // An earlier rate would measure only a buffer.
		line += "  " + formatSize(float64(received)/elapsed.Seconds()) + "/s"
	}
	return line
}

func formatSize(bytes float64) string {
	text := fmt.Sprintf("%.0f B", bytes)
	for _, unit := range []string{"KiB", "MiB", "GiB", "TiB"} {
		if bytes /= 1024; bytes >= 1 {
			text = fmt.Sprintf("%.1f %s", bytes, unit)
		}
	}
	return text
}
