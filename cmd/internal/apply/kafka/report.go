package kafka

import (
	"fmt"
	"time"

	"github.com/tableroute/tableroute/cmd/internal/apply"
)

// report tells the admin port what a session does, and the log if it waits for longer than is usual.
type report struct {
	engine   *apply.Engine
	notice   func(string)
	patience time.Duration

	stuckAt  apply.Position // the event that waits
	noticeAt time.Time      // zero while nothing does
}

// update takes the reason for which the session waits, if it does, and any trouble with Kafka.
func (r *report) update(m *merge, reason string, trouble error) {
	var backlog int64
	for _, p := range m.all {
		if p.isOwn() {
			backlog += max(0, p.end-max(p.offset, 0))
		}
	}
	var at apply.Position
	var oldest time.Time
	if p := m.first(); p != nil {
		at = p.head.event.At
		oldest = p.head.event.Time()
	}
	switch {
	case trouble != nil:
		reason = fmt.Sprintf("waiting for Kafka (%v)", trouble)
	case reason == "":
		reason = idle
	}
	r.engine.SetBacklog("", backlog)
	r.engine.SetOldest("", oldest)
	r.engine.SetState("", reason)

	now := time.Now()
	switch {
	case reason == idle:
		r.noticeAt = time.Time{}
	case r.noticeAt.IsZero() || at != r.stuckAt:
		r.stuckAt, r.noticeAt = at, now.Add(r.patience)
	case now.After(r.noticeAt):
		r.notice(reason)
		r.noticeAt = now.Add(time.Minute)
	}
}
