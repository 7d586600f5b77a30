package find

import (
	"sync"

	tidb "github.com/pingcap/tidb/pkg/parser"
	"github.com/pingcap/tidb/pkg/parser/ast"
	"github.com/pingcap/tidb/pkg/parser/mysql"
	_ "github.com/pingcap/tidb/pkg/parser/test_driver" // the parser needs one to build values

	"github.com/tableroute/tableroute/rewrite/internal/lex"
	"github.com/tableroute/tableroute/routing"
)

// maxOpinionBytes bounds the parser's time and memory, and with them the depth of its recursion.
const maxOpinionBytes = 32 << 10

var parsers = sync.Pool{New: func() any { return tidb.New() }}

// SecondOpinion asks the TiDB parser for the tables in the statement's shape,
// and returns those that the finder did not account for. If that parser cannot
// read the statement, heard is false. It can be called once.
func (s *Statement) SecondOpinion(text []byte, dialect *lex.Dialect) (missed []routing.Name, heard bool) {
	accounted := s.written
	s.written = nil // a cached statement has no more use for it
	if len(text) > maxOpinionBytes {
		return nil, false
	}
	sql, ok := dialect.Charset.Decode([]byte(lex.NewLexer(text, dialect).ForParser()))
	if !ok {
		return nil, false
	}
	defer func() {
		if recover() != nil { // it is known to panic on odd input
			missed, heard = nil, false
		}
	}()
	parser, _ := parsers.Get().(*tidb.Parser)
	var mode mysql.SQLMode
	if dialect.Mode&lex.ANSIQuotes != 0 {
		mode = mysql.ModeANSIQuotes
	}
	parser.SetSQLMode(mode)
	nodes, _, err := parser.ParseSQL(sql)
	visitor := tableVisitor{accounted: accounted, sequences: dialect.Flavor != lex.MySQL}
	for _, node := range nodes {
		node.Accept(&visitor)
	}
	parsers.Put(parser)
	return visitor.missed, err == nil
}

type tableVisitor struct {
	accounted map[routing.Name]bool
	sequences bool
	missed    []routing.Name
}

func (v *tableVisitor) Enter(node ast.Node) (ast.Node, bool) {
	switch n := node.(type) {
	case *ast.TableNameExpr: // on MySQL, NEXTVAL(x) is a stored function of a column
		return node, !v.sequences
	case *ast.TableName:
		if name := (routing.Name{Schema: n.Schema.O, Table: n.Name.O}); !v.accounted[name.Fold()] {
			v.missed = append(v.missed, name)
		}
	}
	return node, false
}

func (v *tableVisitor) Leave(node ast.Node) (ast.Node, bool) { return node, true }
