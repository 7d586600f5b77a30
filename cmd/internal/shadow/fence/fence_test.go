package fence

import (
	"errors"
	"testing"

	"github.com/tableroute/tableroute/cmd/internal/shadow/catalog/catalogtest"
	"github.com/tableroute/tableroute/routing"
)

func TestCheck(t *testing.T) {
	fence := Fence{
		Primary: Side{catalogtest.Router("archive"), routing.NewLedger()},
		Shadow:  Side{catalogtest.Router("shadow"), routing.NewLedger()},
		Catalog: catalogtest.Shop{},
	}
	for sql, want := range map[string]error{
		"DELETE FROM items":                                  nil,
		"UPDATE cheap SET v = 1":                             nil,
		"INSERT INTO items SELECT * FROM other.log":          nil,
		"CREATE TABLE made (id INT)":                         nil,
		"SELECT * FROM other.log":                            ErrOutsideShadow,
		"DELETE FROM archive.items":                          ErrOutsideShadow,
		"INSERT INTO audited VALUES (1)":                     ErrReachesPrimary,
		"UPDATE items, other.log SET items.v = 1, log.n = 1": ErrReachesPrimary,
		"SELECT * FROM items, other.log FOR UPDATE":          ErrReachesPrimary,
		"CREATE VIEW onto AS SELECT * FROM other.log":        ErrReachesPrimary,
		"INSERT INTO items VALUES (1, GET_LOCK('a', 0))":     ErrReachesPrimary,
	} {
		analysis := catalogtest.Analyze(sql)
		if err := fence.Check(analysis.Profile, analysis.Uses); !errors.Is(err, want) {
			t.Errorf("%s: %v, want %v", sql, err, want)
		}
	}
}
