package session

import (
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"
	"go.uber.org/zap"

	"github.com/tableroute/tableroute/internal/profile"
	"github.com/tableroute/tableroute/internal/tap"
	"github.com/tableroute/tableroute/internal/wire"
	"github.com/tableroute/tableroute/rewrite"
)

// responder answers the client: it passes on the target's replies with source names in them,
// and tells package rewrite, the metrics and the tap how each step ended.
type responder struct {
	client   *clientLeg
	target   *targetLeg
	activity *activity
	reporter *reporter
	names    *rewrite.Session
	tap      tap.Tap // nil unless there is a shadow

	step       *rewrite.Step   // at the target now, or nil
	statements []profile.Piece // of that step
	sentAt     time.Duration   // on the activity's clock
	column     rewrite.Column
	types      []byte // of the current result's columns

	explainedDenial bool // once for a connection is enough
}

// begin makes step the one in flight.
func (r *responder) begin(step *rewrite.Step) {
	r.step, r.sentAt = step, r.activity.age()
	r.logNotices(step.Notices)
}

func (r *responder) logNotices(notices []string) {
	for _, notice := range notices {
		r.reporter.log().Warn("notice", zap.String("text", notice))
	}
}

// describe records the statements of a step that is about to run. sql is the text that it was made from, or nil.
func (r *responder) describe(step *rewrite.Step, sql []byte) {
	r.statements = step.Pieces(r.statements[:0], sql)
	r.activity.running.Store(leadingShape(r.statements))
}

// relay passes on the rest of the target's reply, except for the result that ends it.
func (r *responder) relay() (result, error) {
	for !r.target.reply.Done() {
		part, payload, err := r.nextPart()
		switch {
		case err != nil:
		case part == wire.PartEnd && r.target.reply.Done():
			return r.target.result(), nil
		default:
			err = r.relayPart(part, payload)
		}
		if err != nil {
			return result{}, err
		}
	}
	return result{}, nil
}

// nextPart passes on any rows, and returns the packet after them.
func (r *responder) nextPart() (wire.Part, []byte, error) {
	if r.target.reply.InRows() {
		return wire.PartEnd, nil, r.relayRows()
	}
	return r.target.next()
}

func (r *responder) relayPart(part wire.Part, payload []byte) error {
	switch part {
	case wire.PartEnd:
		end := r.target.result()
		return r.deliver(&end)
	case wire.PartSeparator:
		separator := r.target.result()
		r.announceRest(&separator)
		return r.client.writeResult(&separator)
	case wire.PartColumn:
		return r.relayColumn(payload)
	case wire.PartUploadRequest:
		return r.relayUpload(payload)
	}
	r.types = r.types[:0]
	return r.client.conn.WritePacket(payload)
}

// announceRest tells the client of the results that the target does not know are coming.
func (r *responder) announceRest(end *result) {
	if r.step != nil && len(r.step.Rest) > 0 {
		end.ok.Status |= mysql.SERVER_MORE_RESULTS_EXISTS
	}
}

// finishStatement is finish for a step that ran statements, which are counted.
func (r *responder) finishStatement(end *result) error {
	failed, elapsed := end.failure != nil, r.activity.age()-r.sentAt
	if observer := r.reporter.observer; observer != nil {
		observer.Statements(r.step.Kind, r.step.Count, failed, elapsed)
	}
	r.reporter.shapes(r.statements, failed, elapsed)
	r.target.tablesLocked = holdsTableLocks(r.target.tablesLocked, r.statements, failed)
	return r.finish(end)
}

// finish settles the step and only then lets the client have the end of its reply.
func (r *responder) finish(end *result) error {
	outcome := end.outcome()
	r.restoreFailure(end)
	r.settle(outcome)
	if err := r.deliver(end); err != nil || r.target.lost == nil {
		return err
	}
	_ = r.client.conn.Flush() // the target did answer, although a look-up after that found it gone
	return r.target.lost
}

// settle tells package rewrite how the step ended.
func (r *responder) settle(outcome error) {
	step := r.step
	r.step = nil
	r.activity.running.Store(nil)
	clear(r.statements)
	r.statements = trimmed(r.statements[:0])
	logged := len(step.Notices)
	if err := step.Done(outcome); err != nil {
		r.reporter.log().Error("cannot record the outcome of a statement", zap.Error(err))
	}
	r.logNotices(step.Notices[logged:])
}

// refuse answers a command with an error from package rewrite. The connection and its transaction stay usable.
func (r *responder) refuse(why error) error {
	if r.target.lost != nil {
		return r.target.lost
	}
	return r.deliver(&result{failure: r.reporter.clientError(why), refused: true})
}

// restoreFailure puts source names in the target's error.
func (r *responder) restoreFailure(end *result) {
	if end.failure == nil || end.refused {
		return
	}
	restored := *end.failure
	if r.step != nil {
		restored.Message = string(r.step.RestoreMessage(restored.Code, []byte(restored.Message)))
	} else {
		restored.Message = string(r.names.RestoreMessage(restored.Code, []byte(restored.Message)))
	}
	if !r.explainedDenial {
		r.explainedDenial = explainDenial(r.reporter.log(), r.step, end.failure, restored.Message)
	}
	end.failure = &restored
}

// deliver ends a result.
func (r *responder) deliver(end *result) error {
	r.trackSchema(end)
	if r.tap != nil {
		r.tapResult(end)
	}
	return r.client.writeResult(end)
}

// trackSchema announces the source schema, also when it has changed and the target's has not.
func (r *responder) trackSchema(end *result) {
	if end.failure != nil {
		return
	}
	schema := r.names.Schema()
	changed := r.activity.setSchema(schema)
	if r.target.capabilities.Has(mysql.CLIENT_SESSION_TRACK) && (changed || end.ok.TracksSchema()) {
		end.ok.SetTrackedSchema(schema)
	}
}
