package serve

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// metrics are what Prometheus scrapes. No label holds anything that a client chose.
type metrics struct {
	registry *prometheus.Registry
	requests *prometheus.CounterVec
	seconds  *prometheus.HistogramVec
	inFlight prometheus.Gauge
	batches  prometheus.Histogram
}

func newMetrics() *metrics {
	m := &metrics{
		registry: prometheus.NewRegistry(),
		requests: prometheus.NewCounterVec(prometheus.CounterOpts{Name: "pipe_requests_total", Help: "Requests that have been answered."}, []string{"route", "code"}),
		seconds: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "pipe_request_duration_seconds", Help: "The time from a request's header to its answer.", Buckets: prometheus.ExponentialBuckets(0.00025, 2, 18),
		}, []string{"route"}),
		inFlight: prometheus.NewGauge(prometheus.GaugeOpts{Name: "pipe_requests_in_flight", Help: "Requests that are under way."}),
		batches: prometheus.NewHistogram(prometheus.HistogramOpts{
			Name: "pipe_batch_size", Help: "The samples in each batch that the model has run.", Buckets: prometheus.ExponentialBuckets(1, 2, 10),
		}),
	}
	m.registry.MustRegister(m.requests, m.seconds, m.inFlight, m.batches, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return m
}

func (m *metrics) noteBatch(samples int) { m.batches.Observe(float64(samples)) }

func (m *metrics) watch(route string, h http.Handler) http.Handler {
	label := prometheus.Labels{"route": route}
	timed := promhttp.InstrumentHandlerDuration(m.seconds.MustCurryWith(label), h)
	return promhttp.InstrumentHandlerInFlight(m.inFlight, promhttp.InstrumentHandlerCounter(m.requests.MustCurryWith(label), timed))
}

func (m *metrics) write(w http.ResponseWriter, r *http.Request) error {
	promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{}).ServeHTTP(w, r)
	return nil
}
