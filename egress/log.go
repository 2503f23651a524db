package egress

import (
	"context"
	"log/slog"
	"net/http"
	"strings"
	"time"
)

// maxLoggedText has room for any valid host and port. A client must not be able to flood the log.
const maxLoggedText = 300

// A logEntry gathers the one record of a request. It does not keep the request,
// since a tunnel holds its entry for as long as it is open.
type logEntry struct {
	logger  *slog.Logger // nil: log nothing
	ctx     context.Context
	started time.Time

	client, subject string
	method, target  string

	status             int
	toOrigin, toClient int64 // bytes of the body or the tunnel
}

func newLogEntry(logger *slog.Logger, r *http.Request) *logEntry {
	if logger == nil {
		return new(logEntry)
	}
	e := &logEntry{
		logger:  logger,
		ctx:     context.WithoutCancel(r.Context()),
		started: time.Now(),
		client:  r.RemoteAddr,
		method:  clip(r.Method),
		target:  clip(r.URL.Host),
	}
	if r.TLS != nil && len(r.TLS.VerifiedChains) > 0 {
		e.subject = r.TLS.VerifiedChains[0][0].Subject.String()
	}
	return e
}

// write logs the request, with its failure unless that is nil.
func (e *logEntry) write(f *failure) {
	if e.logger == nil {
		return
	}
	attrs := make([]slog.Attr, 0, 10)
	attrs = append(attrs,
		slog.String("client", e.client),
		slog.String("method", e.method),
		slog.String("target", e.target),
		slog.Int("status", e.status),
		slog.Int64("bytes_sent", e.toOrigin),
		slog.Int64("bytes_received", e.toClient),
		slog.Int64("duration_ms", time.Since(e.started).Milliseconds()),
	)
	if e.subject != "" {
		attrs = append(attrs, slog.String("subject", e.subject))
	}
	if f == nil {
		e.logger.LogAttrs(e.ctx, slog.LevelInfo, "allowed", attrs...)
		return
	}

	if f.guard != nil {
		attrs = append(attrs, slog.Any("error", f.guard))
	} else {
		attrs = append(attrs, slog.Group("error", "reason", f.kind, "message", f.message))
	}
	switch {
	case f == clientGone: // A browser abandons many of its requests.
		e.logger.LogAttrs(e.ctx, slog.LevelInfo, "canceled", attrs...)
	case f.status < http.StatusInternalServerError:
		e.logger.LogAttrs(e.ctx, slog.LevelWarn, "refused", attrs...)
	default:
		e.logger.LogAttrs(e.ctx, slog.LevelWarn, "failed", attrs...)
	}
}

// clip also copies s, which is part of a request line that may be far longer.
func clip(s string) string { return strings.Clone(s[:min(len(s), maxLoggedText)]) }
