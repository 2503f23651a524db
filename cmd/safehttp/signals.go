package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"
)

// catchHangup keeps a closed terminal or pipe from killing the process while it
// has a temporary file to remove. SIGHUP cancels the returned context instead,
// and a write to a closed pipe returns an error.
func catchHangup(ctx context.Context) (_ context.Context, stop func()) {
	// SIGPIPE must not cancel anything, since a closed socket raises it too.
	pipe := make(chan os.Signal, 1)
	signal.Notify(pipe, syscall.SIGPIPE)
	if signal.Ignored(syscall.SIGHUP) { // Under nohup, the download is meant to go on.
		return ctx, func() { signal.Stop(pipe) }
	}
	ctx, stopHangup := signal.NotifyContext(ctx, syscall.SIGHUP)
	return ctx, func() {
		stopHangup()
		signal.Stop(pipe)
	}
}
