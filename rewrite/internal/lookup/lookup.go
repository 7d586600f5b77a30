// Package lookup asks the target what a statement's text and the ledger cannot tell.
//
// Look-ups run on the client's connection and with its grants, just before a
// statement of the client's that replaces their warnings and row count with its own.
package lookup

import (
	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tableroute/tableroute/internal/mysqlerr"
)

// Lookup is the way to the target. Statements are in the client's charset.
type Lookup interface {
	// Offline reports whether there is no target to ask.
	Offline() bool
	// Query runs a statement that changes nothing. Offline it returns no rows.
	Query(sql string) ([][]string, error)
	// Run runs a statement for its effect. Offline it is put aside for the caller.
	Run(sql string) error
	// InTransaction reports whether a transaction is open.
	InTransaction() bool
	// Client returns what more the caller tells of its connection, or nil.
	Client() Client
	// TakeRollback returns, once, the error with which the target has rolled a transaction back during a look-up.
	TakeRollback() error
}

// Client is a Connection that belongs to a proxy's client.
type Client interface {
	ConnectionID() uint32
	ClientLeft() bool
}

// Connection is a client's own connection to the target.
type Connection interface {
	Query(sql string) ([][]string, error)
	InTransaction() bool
}

// Live returns the Lookup that uses a connection.
func Live(c Connection) Lookup { return &live{Connection: c} }

type live struct {
	Connection
	rollback error
}

func (*live) Offline() bool { return false }

func (l *live) Query(sql string) ([][]string, error) {
	wasOpen := l.InTransaction()
	rows, err := l.Connection.Query(sql)
	if wasOpen && mysqlerr.HasCode(err, mysql.ER_LOCK_DEADLOCK) {
		l.rollback = err
	}
	return rows, err
}

func (l *live) TakeRollback() (err error) {
	err, l.rollback = l.rollback, nil
	return err
}

func (l *live) Client() Client {
	client, _ := l.Connection.(Client)
	return client
}

func (l *live) Run(sql string) error {
	_, err := l.Query(sql)
	return err
}

// Offline returns the Lookup that has no target. It appends what should run to the list.
func Offline(list *[]string) Lookup { return offline{list} }

type offline struct{ list *[]string }

func (offline) Offline() bool                    { return true }
func (offline) Query(string) ([][]string, error) { return nil, nil }
func (offline) Client() Client                   { return nil }
func (offline) InTransaction() bool              { return false }
func (offline) TakeRollback() error              { return nil }

func (o offline) Run(sql string) error {
	*o.list = append(*o.list, sql)
	return nil
}
