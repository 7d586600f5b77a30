package session

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/tableroute/tableroute/rewrite/binlog"
)

// StreamInfo says where a relay's stream is.
type StreamInfo struct {
	ConnectionID uint32 `json:"-"`
	// ServerID is the replica's server_id.
	ServerID uint32 `json:"server_id"`
	// File and Position are the source's coordinates after the last event that was read.
	File     string `json:"file"`
	Position uint64 `json:"position"`
	// GTID is that of the last transaction, if it has one.
	GTID string `json:"gtid,omitempty"`
	// LagSeconds is how long ago the source logged what is passing. It is 0 once the source has nothing to send.
	LagSeconds float64 `json:"lag_seconds"`
}

// settledAfter is how long a source must have been silent for its stream to count as caught up.
const settledAfter = time.Second

// streamStatus is the part of a dump that other goroutines look at.
type streamStatus struct {
	connectionID, serverID uint32

	mu           sync.Mutex
	progress     binlog.Progress
	waitingSince time.Time // zero unless the dump waits for the source
}

func (s *streamStatus) update(progress binlog.Progress) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.progress, s.waitingSince = progress, time.Time{}
}

func (s *streamStatus) waitForSource() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.waitingSince = time.Now()
}

func (s *streamStatus) info() StreamInfo {
	s.mu.Lock()
	defer s.mu.Unlock()
	p := s.progress
	info := StreamInfo{
		ConnectionID: s.connectionID, ServerID: s.serverID, File: p.File, Position: p.Position, GTID: p.GTID(),
	}
	caughtUp := p.Time.IsZero() || !s.waitingSince.IsZero() && time.Since(s.waitingSince) > settledAfter
	if !caughtUp {
		info.LagSeconds = max(0, time.Since(p.Time).Truncate(time.Second).Seconds()) // events have whole seconds
	}
	return info
}

// streamSet holds a relay's dumps in progress, by their session.
type streamSet struct {
	mu      sync.Mutex
	members map[*activity]*streamStatus
}

func (r *Relay) streamSet() *streamSet {
	if r.streams.Load() == nil {
		r.streams.CompareAndSwap(nil, &streamSet{members: map[*activity]*streamStatus{}})
	}
	return r.streams.Load()
}

func (set *streamSet) add(session *activity, status *streamStatus) {
	set.mu.Lock()
	defer set.mu.Unlock()
	set.members[session] = status
}

func (set *streamSet) remove(session *activity) {
	set.mu.Lock()
	defer set.mu.Unlock()
	delete(set.members, session)
}

// Streams describes the dumps in progress, oldest connection first. It may be called from any goroutine.
func (r *Relay) Streams() []StreamInfo {
	set := r.streamSet()
	set.mu.Lock()
	defer set.mu.Unlock()
	var all []StreamInfo
	for status := range maps.Values(set.members) {
		all = append(all, status.info())
	}
	slices.SortFunc(all, func(a, b StreamInfo) int { return cmp.Compare(a.ConnectionID, b.ConnectionID) })
	return all
}

// streamOf returns nil unless the session is a relay's, and is sending a binary log.
func (r *Relay) streamOf(session *activity) *StreamInfo {
	if r == nil {
		return nil
	}
	set := r.streamSet()
	set.mu.Lock()
	defer set.mu.Unlock()
	if status := set.members[session]; status != nil {
		return new(status.info())
	}
	return nil
}
