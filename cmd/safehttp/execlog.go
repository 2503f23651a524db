package main

import (
	"context"
	"fmt"
	"io"
	"log/slog"
)

// A problemPrinter is a slog.Handler that prints one short line for each request
// that the proxy refused or that failed. A program often says only "403", or nothing.
type problemPrinter struct{ w io.Writer }

func (problemPrinter) Enabled(_ context.Context, level slog.Level) bool {
	return level >= slog.LevelWarn
}

func (p problemPrinter) Handle(_ context.Context, r slog.Record) error {
	fields := map[string]string{}
	for attr := range r.Attrs {
		value := attr.Value.Resolve()
		if value.Kind() != slog.KindGroup {
			fields[attr.Key] = value.String()
			continue
		}
		for _, member := range value.Group() {
			fields[member.Key] = member.Value.String()
		}
	}
	line := r.Message
	if reason := fields["reason"]; reason != "" {
		line = fmt.Sprintf("%s %s %s: %s: %s", r.Message, fields["method"], fields["target"], reason, fields["message"])
	}
	_, err := fmt.Fprintln(p.w, "safehttp:", escape(line))
	return err
}

// The proxy uses neither attributes that are given in advance nor named groups.

func (p problemPrinter) WithAttrs([]slog.Attr) slog.Handler { return p }
func (p problemPrinter) WithGroup(string) slog.Handler      { return p }
