package main

import (
	"context"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/safehttp/safehttp"
)

type metrics struct {
	registry           *prometheus.Registry
	decisions, reloads *prometheus.CounterVec
}

func newMetrics() *metrics {
	registry := prometheus.NewRegistry()
	return &metrics{
		registry: registry,
		decisions: promauto.With(registry).NewCounterVec(prometheus.CounterOpts{
			Name: "egress_decisions_total",
			Help: "Requests and redirects that the guard allowed or refused.",
		}, []string{"tenant", "verdict", "reason"}),
		reloads: promauto.With(registry).NewCounterVec(prometheus.CounterOpts{
			Name: "egress_policy_reloads_total",
			Help: "Attempts to reload the policy file.",
		}, []string{"result"}),
	}
}

// count has no label for the origin: whoever chooses URLs could then create any
// number of series.
func (m *metrics) count(ctx context.Context, d safehttp.Decision) {
	verdict := "allowed"
	switch {
	case d.Waived:
		verdict = "waived"
	case d.Err != nil:
		verdict = "refused"
	}
	m.decisions.WithLabelValues(tenantOf(ctx), verdict, string(safehttp.ReasonOf(d.Err))).Inc()
}

func (m *metrics) handler() http.Handler {
	return promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{})
}
