package footprint

import (
	"bytes"
	"cmp"
	"slices"
	"unicode/utf8"

	tidb "github.com/pingcap/tidb/pkg/parser"
	"github.com/pingcap/tidb/pkg/parser/ast"
	"github.com/pingcap/tidb/pkg/parser/opcode"
	driver "github.com/pingcap/tidb/pkg/parser/test_driver"
)

// maxParsedBytes bounds the parser's time. A longer statement is ordered by its tables.
const maxParsedBytes = 32 << 10

// Pattern is what a statement's text says of the rows that it touches, whatever its tables' keys and its parameters.
// The zero value says nothing.
type Pattern struct {
	// alone is set if it has one table and no subquery. The fields up to insert say nothing otherwise.
	alone      bool
	conditions []condition // all of which hold for its rows
	assigned   []string    // the columns that an UPDATE, or an INSERT on a duplicate, sets
	insert     *insert

	sorting
	locks bool // it is a locking read
}

// condition bounds a column: by a list of values, or else from low to high.
type condition struct {
	column    string
	list      []operand
	low, high operand // either may be unknown
}

type insert struct {
	columns []string // nil for all
	rows    [][]operand
	// replaces is set if it may delete a row, and updates if it may change one.
	replaces, updates bool
}

// Parser reads patterns. It is for one goroutine.
type Parser struct{ parser *tidb.Parser }

// Parse returns the zero Pattern for a statement that the server might read otherwise.
func (p *Parser) Parse(text []byte, noBackslashEscapes bool) (pattern *Pattern) {
	escapesDiffer := bytes.IndexByte(text, '\\') >= 0 && (noBackslashEscapes || !utf8.Valid(text))
	if len(text) > maxParsedBytes || escapesDiffer || hasVersionComment(text) {
		return &Pattern{}
	}
	if p.parser == nil {
		p.parser = tidb.New()
	}
	defer func() {
		if recover() != nil { // the parser is known to panic on odd input
			p.parser, pattern = nil, &Pattern{}
		}
	}()
	nodes, _, err := p.parser.ParseSQL(string(text))
	if err != nil || len(nodes) != 1 {
		return &Pattern{}
	}
	r := &reader{text: text}
	nodes[0].Accept(r)
	slices.Sort(r.markers)
	return r.statement(nodes[0])
}

func hasVersionComment(text []byte) bool {
	return bytes.Contains(text, []byte("/*!")) || bytes.Contains(text, []byte("/*M!")) ||
		bytes.Contains(text, []byte("/*T!"))
}

// reader turns a syntax tree into a Pattern, after a first pass in which it counts what the tree holds.
type reader struct {
	text                    []byte
	tables, queries, limits int
	markers                 []int // where the parameters are
}

func (r *reader) Enter(node ast.Node) (ast.Node, bool) {
	switch n := node.(type) {
	case *ast.TableSource:
		r.tables++
	case *ast.SelectStmt:
		r.queries++
	case *ast.Limit:
		r.limits++
	case *driver.ParamMarkerExpr:
		r.markers = append(r.markers, n.Offset)
	}
	return node, false
}

func (r *reader) Leave(node ast.Node) (ast.Node, bool) { return node, true }

func (r *reader) statement(node ast.StmtNode) *Pattern {
	p := &Pattern{alone: r.tables == 1 && r.queries == 0}
	switch n := node.(type) {
	case *ast.SelectStmt:
		p.alone = r.tables == 1 && r.queries == 1
		p.locks = n.LockInfo != nil && n.LockInfo.LockType != ast.SelectLockNone
		p.conditions, p.sorting = r.conjuncts(nil, n.Where), r.sorting(n.OrderBy, n.Limit, n.Fields)
		p.grouped = n.GroupBy != nil || n.Distinct
	case *ast.SetOprStmt:
		p.alone, p.sorting = false, r.sorting(n.OrderBy, n.Limit, nil)
	case *ast.UpdateStmt:
		p.conditions, p.sorting = r.conjuncts(nil, n.Where), r.sorting(n.Order, n.Limit, nil)
		p.assigned = assignedColumns(n.List)
	case *ast.DeleteStmt:
		p.conditions, p.sorting = r.conjuncts(nil, n.Where), r.sorting(n.Order, n.Limit, nil)
	case *ast.InsertStmt:
		p.insert, p.assigned = r.insert(n), assignedColumns(n.OnDuplicate)
	default:
		return &Pattern{}
	}
	return p
}

func assignedColumns(list []*ast.Assignment) []string {
	var columns []string
	for _, assignment := range list {
		columns = append(columns, assignment.Column.Name.L)
	}
	return columns
}

func (r *reader) insert(n *ast.InsertStmt) *insert {
	i := &insert{replaces: n.IsReplace, updates: n.OnDuplicate != nil}
	for _, column := range n.Columns {
		i.columns = append(i.columns, column.Name.L)
	}
	for _, list := range n.Lists {
		row := make([]operand, len(list))
		for at, expression := range list {
			row[at] = r.operand(expression)
		}
		i.rows = append(i.rows, row)
	}
	return i
}

// conjuncts appends the conditions that it can find among the parts of an AND.
func (r *reader) conjuncts(found []condition, where ast.ExprNode) []condition {
	switch n := where.(type) {
	case *ast.ParenthesesExpr:
		return r.conjuncts(found, n.Expr)
	case *ast.BinaryOperationExpr:
		if n.Op == opcode.LogicAnd {
			return r.conjuncts(r.conjuncts(found, n.L), n.R)
		}
		return append(found, r.comparison(n)...)
	case *ast.BetweenExpr:
		if name := columnName(n.Expr); name != "" && !n.Not {
			return append(found, condition{column: name, low: r.operand(n.Left), high: r.operand(n.Right)})
		}
	case *ast.PatternInExpr:
		if name := columnName(n.Expr); name != "" && !n.Not && n.Sel == nil {
			c := condition{column: name}
			for _, item := range n.List {
				c.list = append(c.list, r.operand(item))
			}
			return append(found, c)
		}
	}
	return found
}

// comparison takes < for <=, which only adds a row.
func (r *reader) comparison(n *ast.BinaryOperationExpr) []condition {
	c := condition{column: cmp.Or(columnName(n.L), columnName(n.R))}
	other, below, above := n.R, &c.high, &c.low
	if columnName(n.L) == "" {
		other, below, above = n.L, &c.low, &c.high
	}
	switch n.Op {
	case opcode.EQ, opcode.NullEQ:
		c.list = []operand{r.operand(other)}
	case opcode.LT, opcode.LE:
		*below = r.operand(other)
	case opcode.GT, opcode.GE:
		*above = r.operand(other)
	default:
		return nil
	}
	return []condition{c}
}

func columnName(expression ast.ExprNode) string {
	if column, ok := expression.(*ast.ColumnNameExpr); ok {
		return column.Name.Name.L
	}
	return ""
}
