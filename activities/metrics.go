package activities

import (
	"strings"
	"sync"
	"time"

	"go.temporal.io/sdk/client"

	"github.com/bprecovery/bprecovery/process"
)

// maxTypeLabels bounds the values of the type label, whatever the source holds.
// Types seen after that many are labelled "other".
const maxTypeLabels = 50

type metrics struct {
	handler client.MetricsHandler

	mu     sync.Mutex
	byType map[string]*typeMetrics
}

type typeMetrics struct {
	calls    client.MetricsTimer
	outcomes map[process.Outcome]client.MetricsCounter
}

func newMetrics(handler client.MetricsHandler) *metrics {
	return &metrics{handler: handler, byType: map[string]*typeMetrics{}}
}

func (m *metrics) of(processType string) *typeMetrics {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.byType[processType] == nil && len(m.byType) >= maxTypeLabels {
		processType = "other"
	}
	if m.byType[processType] == nil {
		handler := m.handler.WithTags(map[string]string{"type": strings.ToValidUTF8(processType, "?")})
		t := &typeMetrics{calls: handler.Timer("bprecovery_call_duration"), outcomes: map[process.Outcome]client.MetricsCounter{}}
		for _, outcome := range process.Outcomes() {
			t.outcomes[outcome] = handler.WithTags(map[string]string{"outcome": string(outcome)}).Counter("bprecovery_processes")
		}
		m.byType[processType] = t
	}
	return m.byType[processType]
}

func (m *metrics) call(processType string, took time.Duration) { m.of(processType).calls.Record(took) }

func (m *metrics) outcome(processType string, outcome process.Outcome) {
	m.of(processType).outcomes[outcome].Inc(1)
}
