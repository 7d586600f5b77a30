package shadow

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tableroute/tableroute/internal/profile"
)

// surroundings returns the SET that gives a statement the time and the AUTO_INCREMENT value that it had on the target, or "".
func (r *replayer) surroundings(l *link, u *unit, request *request) (string, error) {
	statement := request.statement
	if statement.Has(profile.SetsClock) && request.outcome.Error == 0 {
		l.ownClock = !strings.HasSuffix(strings.ToUpper(statement.Shape), "DEFAULT")
	}
	if statement.Has(profile.LooksBack) && !statement.Has(profile.Defines) { // it would see the SET
		return "", nil
	}
	var settings []string
	at := request.sentAt
	if !l.ownClock && (mayWrite(statement) || isAny(statement.Verb, "SELECT SET") && at.Unix() != l.clock.Unix()) {
		l.clock, settings = at, append(settings, fmt.Sprintf("timestamp = %d.%06d", at.Unix(), at.Nanosecond()/1000))
	}
	generates, err := r.generatesID(u, request)
	if generates {
		settings = append(settings, fmt.Sprintf("insert_id = %d", request.outcome.InsertID))
	}
	if len(settings) == 0 {
		return "", err
	}
	return "SET " + strings.Join(settings, ", "), err
}

var (
	firstValueIsAuto   = regexp.MustCompile(`(?i)^[^'"]*?\bVALUES?\s*\(\s*(?:NULL|DEFAULT|0)\s*[,)]`)
	firstValueIsMarker = regexp.MustCompile(`(?i)^[^?]*?\bVALUES?\s*\(\s*\?\s*[,)]`)
)

// generatesID reports whether an INSERT is sure to use up SET insert_id. A server keeps an unused
// one for the next value that it generates, in whichever table, and nothing takes it back.
func (r *replayer) generatesID(u *unit, request *request) (bool, error) {
	statement := request.statement
	if request.outcome.InsertID == 0 || len(statement.Writes) != 1 || !isAny(statement.Verb, "INSERT REPLACE") {
		return false, nil
	}
	if err := r.catalog.Refresh(u.placedAt); err != nil {
		return false, err
	}
	router := request.rules.Shadow
	if r.catalog.FoldsCase() {
		router = router.Folded()
	}
	name, rule, noRoute := router.Route(statement.Writes[0])
	if noRoute != nil || rule == 0 && r.links[u.client].fenced {
		return false, nil // the statement will be refused
	}
	table, err := r.catalog.Table(name)
	if err != nil || table.AutoColumn == "" || table.BeforeInsert {
		return false, err
	}
	position := slices.Index(statement.Columns, table.AutoColumn)
	switch {
	case statement.Columns != nil && position < 0:
		return true, nil
	case position > 0, statement.Columns == nil && !table.AutoIsFirst:
		return false, nil
	case request.command[0] == mysql.COM_QUERY:
		return firstValueIsAuto.Match(request.command), nil
	}
	return firstValueIsAuto.MatchString(statement.Shape) || request.firstIsNull && firstValueIsMarker.MatchString(statement.Shape), nil
}
