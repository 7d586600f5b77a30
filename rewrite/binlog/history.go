package binlog

import (
	"encoding/binary"
	"encoding/json"
	"fmt"

	bolt "go.etcd.io/bbolt"

	"github.com/tableroute/tableroute/routing"
)

// The ledger describes one point of the source's history, and replicas are at many. So the journal keeps each
// change of owner. From those a stream that is behind builds the ledger of its own time, and the real ledger
// catches up on what happened before its latest change, or on what an adoption from an old replica took back.

// subject is something that the ledger has one answer about: a target object, or a source schema.
type subject struct {
	Kind   routing.Kind `json:"kind,omitempty"`
	Schema string       `json:"schema"`
	Name   string       `json:"name,omitempty"` // empty for a source schema
}

func subjectOf(e routing.Entry) subject {
	target := e.Kind.Key(e.Target)
	return subject{e.Kind, target.Schema, target.Table}
}

func (s subject) key() []byte { return fmt.Appendf(nil, "%d %q %q", s.Kind, s.Schema, s.Name) }

// holder is the ledger's answer about a subject. It is zero if there is none.
type holder struct {
	Entry  *routing.Entry        `json:"entry,omitempty"`
	Schema *routing.SchemaRecord `json:"schema,omitempty"`
}

func holderOf(e routing.Entry) holder {
	e.Body, e.RoutedBody = "", "" // only the catalog needs them, and a relay has none
	return holder{Entry: &e}
}

// transition is what one statement did to one subject.
type transition struct {
	Subject subject `json:"subject"`
	When    moment  `json:"when"`
	Before  holder  `json:"before,omitzero"`
	After   holder  `json:"after,omitzero"`
}

// transitionsOf describes a change that has begun on a ledger and has not ended.
func transitionsOf(change routing.Change, ledger *routing.Ledger, now moment) []transition {
	var all []transition
	index := map[subject]int{}
	add := func(s subject, before, after holder) {
		if i, seen := index[s]; seen {
			all[i].After = after
			return
		}
		index[s], all = len(all), append(all, transition{s, now, before, after})
	}
	for _, e := range change.Release {
		add(subjectOf(e), holderOf(e), holder{})
	}
	for _, e := range change.Claim {
		var before holder
		if old, found := ledger.Find(e.Kind, e.Source); found && old.Target == e.Target {
			before = holderOf(old)
		}
		add(subjectOf(e), before, holderOf(e))
	}
	source := change.DropSchema
	if change.PutSchema != nil {
		source = change.PutSchema.Source
	}
	if source != "" {
		var before holder
		if old, found := ledger.Schema(source); found {
			before.Schema = &old
		}
		add(subject{Schema: source}, before, holder{Schema: change.PutSchema})
	}
	return all
}

func putTransitions(tx *bolt.Tx, transitions []transition) error {
	history, latest := tx.Bucket(historyBucket), tx.Bucket(latestBucket)
	for _, t := range transitions {
		number, err := history.NextSequence()
		if err != nil {
			return err
		}
		if err := putJSON(history, binary.BigEndian.AppendUint64(nil, number), t); err != nil {
			return err
		}
		var last transition
		found, err := getJSON(latest, t.Subject.key(), &last)
		if err == nil && (!found || !t.When.before(last.When)) {
			err = putJSON(latest, t.Subject.key(), t)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// The methods below need mu.

// ledgerAt returns a ledger in memory, as the real one would have been at a moment.
func (j *Journal) ledgerAt(now moment, router *routing.Router) (*routing.Ledger, error) {
	holders, err := j.holdersAt(now)
	if err != nil {
		return nil, err
	}
	ledger := routing.NewLedger().For(router)
	var claims []routing.Entry
	for _, h := range holders {
		switch {
		case h.Entry != nil:
			claims = append(claims, *h.Entry)
		case h.Schema != nil:
			if err := commit(ledger, routing.Change{PutSchema: h.Schema}); err != nil {
				return nil, err
			}
		}
	}
	return ledger, commit(ledger, routing.Change{Claim: claims})
}

// holdersAt goes by each subject's last transition before a moment, or else by its first one after,
// or else by the ledger.
func (j *Journal) holdersAt(now moment) (map[subject]holder, error) {
	last, next := map[subject]transition{}, map[subject]transition{}
	err := j.view(func(tx *bolt.Tx) error {
		return tx.Bucket(historyBucket).ForEach(func(_, stored []byte) error {
			var t transition
			if err := json.Unmarshal(stored, &t); err != nil {
				return err
			}
			if t.When.before(now) {
				if other, found := last[t.Subject]; !found || !t.When.before(other.When) {
					last[t.Subject] = t
				}
			} else if other, found := next[t.Subject]; !found || t.When.before(other.When) {
				next[t.Subject] = t
			}
			return nil
		})
	})
	holders := map[subject]holder{}
	for _, e := range j.ledger.Entries() {
		holders[subjectOf(e)] = holderOf(e)
	}
	for _, schema := range j.ledger.Schemas() {
		holders[subject{Schema: schema.Source}] = holder{Schema: &schema}
	}
	for s, t := range next {
		holders[s] = t.Before
	}
	for s, t := range last {
		holders[s] = t.After
	}
	return holders, err
}

// reconcile gives the ledger the journal's latest word on some subjects. It writes only where the two differ.
func (j *Journal) reconcile(subjects []subject, router *routing.Router) error {
	latest := make([]transition, len(subjects))
	err := j.view(func(tx *bolt.Tx) error {
		for i, s := range subjects {
			if _, err := getJSON(tx.Bucket(latestBucket), s.key(), &latest[i]); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	ledger := j.ledger.For(router)
	var change routing.Change
	for _, t := range latest {
		if t.Subject.Name == "" {
			reconcileSchema(&change, ledger, t)
		} else {
			reconcileEntry(&change, ledger, router, t)
		}
	}
	if len(change.Claim)+len(change.Release) == 0 && change.PutSchema == nil && change.DropSchema == "" {
		return nil
	}
	return commit(ledger, change)
}

func reconcileSchema(change *routing.Change, ledger *routing.Ledger, t transition) {
	_, recorded := ledger.Schema(t.Subject.Schema)
	switch {
	case !recorded && t.After.Schema != nil:
		change.PutSchema = t.After.Schema
	case recorded && t.After.Schema == nil:
		change.DropSchema = t.Subject.Schema
	}
}

func reconcileEntry(change *routing.Change, ledger *routing.Ledger, router *routing.Router, t transition) {
	held, isHeld := ledger.Owner(t.Subject.Kind, routing.Name{Schema: t.Subject.Schema, Table: t.Subject.Name})
	want := t.After.Entry
	switch {
	case want == nil:
		if isHeld && t.Before.Entry != nil && held.Source == t.Before.Entry.Source {
			change.Release = append(change.Release, held)
		}
	case isHeld && held.Source == want.Source && held.Parent == want.Parent && held.Kept == want.Kept:
	case isPlaced(*want, router):
		if isHeld {
			change.Release = append(change.Release, held)
		}
		change.Claim = append(change.Claim, *want)
	}
}

// isPlaced reports whether an entry still lies where the rules put it.
func isPlaced(e routing.Entry, router *routing.Router) bool {
	if e.Kept {
		return true
	}
	if e.Kind == routing.KindTable {
		target, _, err := router.Route(e.Source)
		return err == nil && target == e.Target
	}
	target, _, err := router.Route(routing.Name{Schema: e.Source.Schema, Table: e.Parent})
	return err == nil && target.Schema == e.Target.Schema
}

// wasAdopted reports whether the ledger has a schema that no stream told it of.
func (j *Journal) wasAdopted() (adopted bool, err error) {
	err = j.view(func(tx *bolt.Tx) error {
		for _, schema := range j.ledger.Schemas() {
			adopted = adopted || tx.Bucket(latestBucket).Get(subject{Schema: schema.Source}.key()) == nil
		}
		return nil
	})
	return adopted, err
}

func commit(ledger *routing.Ledger, change routing.Change) error {
	pending, err := ledger.Begin(change)
	if err != nil {
		return err
	}
	return pending.Commit()
}
