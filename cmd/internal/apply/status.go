package apply

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"
)

// Status is what the admin port tells of a process that applies changes.
type Status struct {
	Origins []OriginStatus `json:"origins"`
}

// OriginStatus is how far one origin has come. Its counts are since the process began.
type OriginStatus struct {
	Origin   string `json:"origin"`
	State    string `json:"state"`
	Position string `json:"position"` // of the last commit
	// LagSeconds is the age of the oldest source transaction that has been read and is not yet committed.
	LagSeconds float64 `json:"lag_seconds"`
	// Backlog is the rows left to copy or the records left to read, where the source knows.
	Backlog int64 `json:"backlog"`

	Rows          uint64 `json:"rows"`
	Transactions  uint64 `json:"transactions"`
	SchemaChanges uint64 `json:"schema_changes"`
	Conflicts     uint64 `json:"conflicts"`
	Reconnects    uint64 `json:"reconnects"`

	RowsPerSecond         float64 `json:"rows_per_second"`
	TransactionsPerSecond float64 `json:"transactions_per_second"`

	Error string `json:"error,omitempty"`
}

// Status returns each origin's, by name.
func (e *Engine) Status() Status {
	e.meters.mu.Lock()
	defer e.meters.mu.Unlock()
	status := Status{Origins: []OriginStatus{}}
	for _, m := range e.meters.byOrigin {
		status.Origins = append(status.Origins, m.read(time.Now()))
	}
	slices.SortFunc(status.Origins, func(a, b OriginStatus) int { return cmp.Compare(a.Origin, b.Origin) })
	return status
}

// SetState says what an origin's source is doing, such as "copying".
func (e *Engine) SetState(origin, state string) {
	e.meterOf(origin).update(func(s *OriginStatus) { s.State = state })
}

// SetBacklog says how much an origin's source has left to read.
func (e *Engine) SetBacklog(origin string, n int64) {
	e.meterOf(origin).update(func(s *OriginStatus) { s.Backlog = n })
}

// SetOldest gives the time of the oldest change that an origin's source has read and holds back, or the zero time.
func (e *Engine) SetOldest(origin string, oldest time.Time) {
	m := e.meterOf(origin)
	m.update(func(*OriginStatus) { m.heldBack = oldest })
}

type meters struct {
	mu       sync.Mutex
	byOrigin map[string]*meter
}

func (e *Engine) meterOf(origin string) *meter {
	origin = cmp.Or(origin, e.options.Router.Origin())
	ms := &e.meters
	ms.mu.Lock()
	defer ms.mu.Unlock()
	if ms.byOrigin == nil {
		ms.byOrigin = map[string]*meter{}
	}
	if ms.byOrigin[origin] == nil {
		ms.byOrigin[origin] = &meter{status: OriginStatus{Origin: origin, State: stateStarting}}
	}
	return ms.byOrigin[origin]
}

// The states that the engine sets itself.
const (
	stateStarting     = "starting"
	stateApplying     = "applying"
	stateReconnecting = "reconnecting to the target"
	stateStopped      = "stopped"
)

// rateSeconds is how many whole seconds the rates cover.
const rateSeconds = 5

// meter keeps the status of one origin.
type meter struct {
	mu       sync.Mutex
	status   OriginStatus
	oldest   time.Time // the source's time of the first transaction that waits; zero if none does
	heldBack time.Time // the same, of one that the source has not yet given
	seconds  [rateSeconds + 1]struct{ unix, rows, transactions int64 }
}

func (m *meter) update(change func(*OriginStatus)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	change(&m.status)
}

func (m *meter) read(now time.Time) OriginStatus {
	m.mu.Lock()
	defer m.mu.Unlock()
	status := m.status
	if oldest := cmp.Or(m.oldest, m.heldBack); !oldest.IsZero() {
		status.LagSeconds = max(0, now.Sub(oldest).Seconds())
	}
	for _, second := range m.seconds {
		if age := now.Unix() - second.unix; age >= 1 && age <= rateSeconds {
			status.RowsPerSecond += float64(second.rows) / rateSeconds
			status.TransactionsPerSecond += float64(second.transactions) / rateSeconds
		}
	}
	return status
}

func (m *meter) committed(last end, rows, transactions, conflicts int) {
	m.update(func(s *OriginStatus) {
		if last.at != (Position{}) {
			s.Position = last.at.String()
		}
		s.Rows += uint64(rows)
		s.Transactions += uint64(transactions)
		s.Conflicts += uint64(conflicts)
		now := time.Now().Unix()
		second := &m.seconds[now%int64(len(m.seconds))]
		if second.unix != now {
			second.unix, second.rows, second.transactions = now, 0, 0
		}
		second.rows += int64(rows)
		second.transactions += int64(transactions)
	})
}

// waiting notes a transaction that has joined a batch.
func (m *meter) waiting(committed time.Time) {
	m.update(func(*OriginStatus) {
		if m.oldest.IsZero() {
			m.oldest = committed
		}
	})
}

// waitingSince notes that only these transactions still wait.
func (m *meter) waitingSince(ends []end) {
	m.update(func(*OriginStatus) {
		m.oldest = time.Time{}
		if len(ends) > 0 {
			m.oldest = ends[0].time
		}
	})
}

func (m *meter) schemaChanged() { m.update(func(s *OriginStatus) { s.SchemaChanges++ }) }

func (m *meter) connected() {
	m.update(func(s *OriginStatus) {
		if s.State == stateStarting || s.State == stateReconnecting || s.State == stateStopped {
			s.State = stateApplying
		}
		s.Error = ""
	})
}

func (m *meter) reconnecting(cause error) {
	m.update(func(s *OriginStatus) {
		s.State, s.Error = stateReconnecting, cause.Error()
		s.Reconnects++
	})
}

func (m *meter) stopped(cause error) {
	m.update(func(s *OriginStatus) {
		s.State = stateStopped
		if cause != nil && !errors.Is(cause, context.Canceled) {
			s.Error = cause.Error()
		}
	})
}
