package session

import (
	"github.com/tableroute/tableroute/internal/wire"
	"github.com/tableroute/tableroute/rewrite"
)

// query sends a COM_QUERY in as few pieces as package rewrite allows. The first error ends it.
func (r *renamer) query(command []byte) error {
	prefix, sql, err := wire.ParseQuery(command, r.target.capabilities)
	if err != nil {
		return r.client.conn.Blame(err)
	}
	for {
		step, err := r.planQuery(sql)
		if err != nil {
			return r.responder.refuse(err)
		}
		r.responder.describe(step, sql)
		r.tapStatements(step, sql)
		sql = step.Rest
		succeeded, err := r.runText(step, prefix)
		if err != nil || !succeeded || len(sql) == 0 {
			return err
		}
	}
}

// planQuery leaves the event loop for anything but a cached plan, as the rest may wait for the ledger.
func (r *renamer) planQuery(sql []byte) (*rewrite.Step, error) {
	step, cached := r.names.TryCached(sql, r.multiStatements)
	if cached {
		return step, nil
	}
	r.client.conn.LeaveLoop()
	return r.names.Query(sql, r.multiStatements)
}

func (r *renamer) use(schema []byte) error {
	r.client.conn.LeaveLoop()
	step, err := r.names.Use(schema)
	if err != nil {
		return r.responder.refuse(err)
	}
	_, err = r.runText(step, wire.QueryPrefix(r.target.capabilities))
	return err
}

func (r *renamer) runText(step *rewrite.Step, prefix []byte) (succeeded bool, err error) {
	if err := r.sendStep(step, prefix); err != nil {
		return false, err
	}
	end, err := r.responder.relay()
	if err != nil {
		return false, err
	}
	r.responder.announceRest(&end)
	return end.failure == nil, r.responder.finishStatement(&end)
}

func (r *renamer) fieldList(command []byte) error {
	table, wildcard, err := wire.ParseFieldList(command)
	if err != nil {
		return r.client.conn.Blame(err)
	}
	r.client.conn.LeaveLoop()
	step, err := r.names.FieldList(table)
	if err != nil {
		return r.responder.refuse(err)
	}
	if err := r.sendStep(step, command[:1], []byte{0}, wildcard); err != nil {
		return err
	}
	end, err := r.responder.relay()
	if err != nil {
		return err
	}
	return r.responder.finish(&end)
}
