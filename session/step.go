package session

import (
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"
	"go.uber.org/zap"

	"github.com/tableroute/tableroute/rewrite"
)

// begin makes step the one in flight.
func (r *renamer) begin(step *rewrite.Step) {
	r.step, r.sentAt = step, time.Now()
	for _, notice := range step.Notices {
		r.log().Warn("notice", zap.String("text", notice))
	}
}

// sendStep sends the step's text between the other parts of its command, without joining them.
func (r *renamer) sendStep(prefix []byte, suffix ...[]byte) error {
	r.pieces = append(append(append(r.pieces[:0], prefix), r.step.SQL...), suffix...)
	return r.sendPieces()
}

func (r *renamer) sendPieces() error {
	err := r.send(r.pieces...)
	clear(r.pieces)
	return err
}

// settle tells package rewrite how the step ended.
func (r *renamer) settle(outcome error) {
	step := r.step
	r.step = nil
	if err := step.Done(outcome); err != nil {
		r.log().Error("cannot record the outcome of a statement", zap.Error(err))
	}
}

// finish settles the step and only then lets the client have the end of its reply.
func (r *renamer) finish(end *ending) error {
	if observer := r.options.Observer; observer != nil {
		observer.Statements(r.step.Kind, r.step.Count, end.failure != nil, time.Since(r.sentAt))
	}
	return r.conclude(end)
}

// conclude is finish for a step that runs no statement.
func (r *renamer) conclude(end *ending) error {
	original := *end
	r.restoreFailure(end)
	r.settle(original.outcome())
	if err := r.deliver(end); err != nil || r.lost == nil {
		return err
	}
	_ = r.client.Flush() // the target did answer, although a look-up after that found it gone
	return r.lost
}

// restoreFailure puts source names in the target's error.
func (r *renamer) restoreFailure(end *ending) {
	if end.failure == nil || end.refused {
		return
	}
	restored := *end.failure
	if r.step != nil {
		restored.Message = string(r.step.RestoreMessage(restored.Code, []byte(restored.Message)))
	} else {
		restored.Message = string(r.names.RestoreMessage(restored.Code, []byte(restored.Message)))
	}
	end.failure = &restored
}

// deliver ends a result.
func (r *renamer) deliver(end *ending) error {
	r.trackSchema(end)
	if r.tap != nil {
		r.tapResult(end)
	}
	return r.writeEnding(end)
}

// trackSchema announces the source schema, also when it has changed and the target's has not.
func (r *renamer) trackSchema(end *ending) {
	if end.failure != nil {
		return
	}
	schema := r.names.Schema()
	if changed := r.noteSchema(schema); r.capabilities.Has(mysql.CLIENT_SESSION_TRACK) && (changed || end.ok.TracksSchema()) {
		end.ok.SetTrackedSchema(schema)
	}
}
