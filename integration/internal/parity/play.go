package parity

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-mysql-org/go-mysql/client"
	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tableroute/tableroute/integration/internal/harness"
)

// Answer is what a client saw of one statement. Each list runs through all of its results.
type Answer struct {
	Error   uint16
	Message string
	Counts  []string // affected rows and insert id
	Labels  []string // column names
	Origins []string // the schema, table and column behind each label
	Rows    []string
}

// Preamble gives every script a default schema and a fixed clock.
var Preamble = []Statement{{SQL: "CREATE DATABASE test"}, {SQL: "USE test"}, {SQL: "SET timestamp = 1700000000"}}

// Play sends the statements on one connection, as text or, where the server allows it, as binary prepared statements.
func Play(t harness.T, endpoint harness.Endpoint, statements []Statement, prepared bool) []Answer {
	t.Helper()
	conn, err := client.Connect(endpoint.Addr, endpoint.User, endpoint.Password, "", func(c *client.Conn) error {
		c.ReadTimeout = harness.Patience
		return errors.Join(c.SetCollation("utf8mb4_general_ci"), c.SetCapability(mysql.CLIENT_MULTI_STATEMENTS),
			c.SetCapability(mysql.CLIENT_MULTI_RESULTS), c.SetCapability(mysql.CLIENT_PS_MULTI_RESULTS))
	})
	harness.Check(t, err)
	defer conn.Close()

	answers := make([]Answer, len(statements))
	for i, statement := range statements {
		answer := &answers[i]
		err := send(conn, statement, prepared,
			func(result *mysql.Result) { answer.add(result, ordered.MatchString(statement.SQL)) })
		if refusal, ok := errors.AsType[*mysql.MyError](err); ok {
			answer.Error, answer.Message = refusal.Code, refusal.Message
		} else if err != nil {
			t.Fatalf("line %d: %.300s: %v", statement.Line, statement.code(), err)
		}
	}
	return answers
}

var (
	ordered = regexp.MustCompile(`(?i)\border\s+by\b[^)]*$`)
	// Servers can prepare more, but no driver sends transaction control or session state that way.
	preparable = regexp.MustCompile(`^(?i)(\(|(select|with|table|values|insert|replace|update|delete|do|call|create|alter|drop|rename|truncate|show)\b)`)
)

func send(conn *client.Conn, statement Statement, prepared bool, record func(*mysql.Result)) error {
	var failure error
	each := func(result *mysql.Result, err error) {
		failure = err
		if err == nil {
			record(result)
		}
	}
	if prepared && !statement.Compound && preparable.MatchString(statement.code()) {
		handle, err := conn.Prepare(statement.SQL)
		if err == nil {
			err = handle.ExecuteProcedureMultiResults(func(result *mysql.Result, err error) error {
				each(result, err)
				return nil
			})
			return errors.Join(err, failure, handle.Close())
		}
		if refusal, ok := errors.AsType[*mysql.MyError](err); !ok || refusal.Code != mysql.ER_UNSUPPORTED_PS {
			return err
		}
	}
	_, err := conn.ExecuteMultiple(statement.SQL, each)
	return errors.Join(err, failure)
}

func (a *Answer) add(result *mysql.Result, keepOrder bool) {
	if !result.HasResultset() {
		a.Counts = append(a.Counts, fmt.Sprintf("%d affected, insert id %d", result.AffectedRows, result.InsertId))
		return
	}
	for _, column := range result.Fields {
		a.Labels = append(a.Labels, string(column.Name))
		a.Origins = append(a.Origins, fmt.Sprintf("%s.%s.%s in %s", column.Schema, column.OrgTable, column.OrgName,
			column.Table))
	}
	rows := make([]string, len(result.Values))
	for i, values := range result.Values {
		cells := make([]string, len(values))
		for j := range values {
			cells[j] = cellText(&values[j])
		}
		rows[i] = strings.Join(cells, ", ")
	}
	if !keepOrder {
		slices.Sort(rows)
	}
	a.Rows = append(append(a.Rows, rows...), "(end of result)")
}

func cellText(value *mysql.FieldValue) string {
	if value.Type == mysql.FieldValueTypeString {
		return strconv.Itoa(len(value.AsString())) + ":" + string(value.AsString())
	}
	return value.String()
}
