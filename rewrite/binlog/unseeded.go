package binlog

import (
	"fmt"
	"strings"

	"github.com/tableroute/tableroute/rewrite"
	"github.com/tableroute/tableroute/routing"
)

// A relay whose state folder is new, or was lost, does not know the tables that a replica already has.

const adoptAdvice = "stop the relay and run: tableroute check --adopt --target REPLICA_URL --state-dir DIR"

// warnIfUnseeded is for a stream's first transaction.
func (s *Stream) warnIfUnseeded() {
	startsHistory := s.transaction.gtid.Sequence == 1 || s.transaction.origin == "" && s.position.isFromFirstEvent
	if !startsHistory && len(s.sessions.router.Rules()) > 0 && s.options.Journal.isBlank() {
		s.options.Notice("the state folder is empty, but this stream starts in the middle of the log, at " +
			s.describePlace() + "; if the replica has tables already, " + adoptAdvice)
	}
}

// checkKnowsSchema refuses a DROP DATABASE that would drop only those tables that happen to have been written.
func (s *Stream) checkKnowsSchema(d definition, ledger *routing.Ledger) error {
	begun := ledger.InFlight()
	if len(begun) == 0 || begun[0].DropSchema == "" || len(begun[0].Vacate) > 0 {
		return nil
	}
	change, source, router := begun[0], begun[0].DropSchema, s.sessions.router
	route, err := router.Schema(source)
	_, recorded := ledger.Schema(source)
	neverRecorded := len(route.Targets) == 0 || router.Ignores(routing.Name{Schema: source}, routing.EventCreateSchema)
	if err != nil || recorded || neverRecorded {
		return err
	}
	why := "the ledger has no record of the schema " + source + ", so DROP DATABASE cannot know its tables"
	if len(change.Release) == 0 {
		adopted, err := s.options.Journal.wasAdopted()
		if adopted || err != nil { // then the schema is empty
			return err
		}
		analysis, err := s.sessions.byRules.Analyze(d.sql)
		if err != nil {
			return err
		}
		if strings.Contains(strings.ToUpper(analysis.Shape), " IF EXISTS ") { // it may never have existed
			s.options.Notice(why + "; if the replica has any, drop them there")
			return nil
		}
	}
	return fmt.Errorf("%w: %s; %s", rewrite.ErrNotOwned, why, adoptAdvice)
}
