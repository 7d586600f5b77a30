package footprint

import (
	"slices"
	"strings"

	"github.com/pingcap/tidb/pkg/parser/ast"
	"github.com/pingcap/tidb/pkg/parser/format"

	"github.com/tableroute/tableroute/internal/inspect"
)

// Order says how far SQL fixes which rows a statement gives, and in which order.
type Order struct {
	// Keys are those of its ORDER BY.
	Keys []SortKey
	// Total is set if no two rows can tie.
	Total bool
	// Cut is set if a LIMIT may have chosen among rows that tie, or that have no order.
	Cut bool
}

// SortKey says which column of a result holds a key of ORDER BY. If both fields are zero, none is known to.
type SortKey struct {
	Position int    // from 1
	Name     string // in lower case
}

// sorting is a statement's outermost ORDER BY and LIMIT.
type sorting struct {
	keys    []SortKey
	columns []string // the keys that are plain columns
	grouped bool
	// onlyLimit is set if the statement's one LIMIT is this one.
	onlyLimit, hasOffset bool
	count                operand
}

func (r *reader) sorting(order *ast.OrderByClause, limit *ast.Limit, fields *ast.FieldList) sorting {
	var s sorting
	if limit != nil && r.limits == 1 {
		s.onlyLimit, s.hasOffset, s.count = true, limit.Offset != nil, r.operand(limit.Count)
	}
	if order == nil {
		return s
	}
	var list []*ast.SelectField
	if fields != nil {
		list = fields.Fields
	}
	for _, item := range order.Items {
		s.keys = append(s.keys, r.sortKey(item.Expr, list))
		name := columnName(item.Expr)
		isAlias := func(f *ast.SelectField) bool { return f.AsName.L == name && columnName(f.Expr) != name }
		if name != "" && !slices.ContainsFunc(list, isAlias) {
			s.columns = append(s.columns, name)
		}
	}
	return s
}

func (r *reader) sortKey(key ast.ExprNode, fields []*ast.SelectField) SortKey {
	if position, ok := key.(*ast.PositionExpr); ok {
		return SortKey{Position: position.N}
	}
	column, _ := key.(*ast.ColumnNameExpr)
	isBare := column != nil && column.Name.Table.L == ""
	isAlias := func(f *ast.SelectField) bool { return column != nil && f.AsName.L == column.Name.Name.L }
	if isBare || column != nil && r.tables == 1 && !slices.ContainsFunc(fields, isAlias) {
		// A server too looks for a bare name among the result's columns first.
		named := func(f *ast.SelectField) bool {
			return f.WildCard != nil || isAlias(f) || f.AsName.L == "" && columnName(f.Expr) == column.Name.Name.L
		}
		if fields == nil || slices.ContainsFunc(fields, named) {
			return SortKey{Name: column.Name.Name.L}
		}
	}
	text := textOf(key)
	for at, field := range fields {
		if field.WildCard != nil {
			break
		}
		if text != "" && !strings.Contains(text, "?") && strings.EqualFold(textOf(field.Expr), text) {
			return SortKey{Position: at + 1}
		}
	}
	return SortKey{}
}

func textOf(expression ast.ExprNode) string {
	var text strings.Builder
	if expression.Restore(format.NewRestoreCtx(format.DefaultRestoreFlags, &text)) != nil {
		return ""
	}
	return text.String()
}

// isTotal reports whether the rows of a statement with one table cannot tie:
// some key's columns are all either sorted by, or held to one value.
func (p *Pattern) isTotal(table inspect.Table, given parameters) bool {
	isOpen := func(name string) bool {
		column := table.Columns[table.Position(name)]
		isSorted := !p.grouped && slices.Contains(p.columns, strings.ToLower(name))
		return !isSorted && !isOneValue(given.spansOf(column, p.conditions))
	}
	return slices.ContainsFunc(table.Keys(), func(key inspect.Index) bool {
		return !slices.ContainsFunc(key.Columns, isOpen)
	})
}

// hasLeftRowsOut reports whether a LIMIT may have left out some of the rows, given how many the target gave.
func (p *Pattern) hasLeftRowsOut(given parameters, rows uint64) bool {
	count := given.valueOf(p.count)
	return p.hasOffset || count.kind != integerValue || rows >= uint64(count.integer)
}

func sameName(lower, name string) bool { return lower == strings.ToLower(name) }
