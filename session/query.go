package session

import (
	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tableroute/tableroute/internal/wire"
	"github.com/tableroute/tableroute/rewrite"
)

// query sends a COM_QUERY in as few pieces as package rewrite allows. The first error ends it.
func (r *renamer) query(command []byte) error {
	prefix, sql, err := wire.ParseQuery(command, r.capabilities)
	if err != nil {
		return r.client.Blame(err)
	}
	for {
		step, err := r.names.Query(sql, r.multiStatements)
		if err != nil {
			return r.refuse(err)
		}
		r.tapStatements(step, sql)
		sql = step.Rest
		if succeeded, err := r.runText(step, prefix); err != nil || !succeeded || len(sql) == 0 {
			return err
		}
	}
}

func (r *renamer) use(schema []byte) error {
	step, err := r.names.Use(schema)
	if err != nil {
		return r.refuse(err)
	}
	_, err = r.runText(step, wire.QueryPrefix(r.capabilities))
	return err
}

func (r *renamer) runText(step *rewrite.Step, prefix []byte) (succeeded bool, err error) {
	r.begin(step)
	if err := r.sendStep(prefix); err != nil {
		return false, err
	}
	end, err := r.relayResults(textRows)
	if err != nil {
		return false, err
	}
	r.announceRest(&end)
	return end.failure == nil, r.finish(&end)
}

// announceRest tells the client of the results that the target does not know are coming.
func (r *renamer) announceRest(end *ending) {
	if len(r.step.Rest) > 0 {
		end.ok.Status |= mysql.SERVER_MORE_RESULTS_EXISTS
	}
}

func (r *renamer) fieldList(command []byte) error {
	table, wildcard, err := wire.ParseFieldList(command)
	if err != nil {
		return r.client.Blame(err)
	}
	step, err := r.names.FieldList(table)
	if err != nil {
		return r.refuse(err)
	}
	r.begin(step)
	if err := r.sendStep(command[:1], []byte{0}, wildcard); err != nil {
		return err
	}
	for {
		payload, err := r.target.ReadPacket()
		if err != nil {
			return err
		}
		if wire.EndsRows(payload) {
			end, err := r.hold(payload)
			if err != nil {
				return err
			}
			return r.conclude(&end)
		}
		if err := r.relayColumn(payload); err != nil {
			return err
		}
	}
}
