package footprint

import (
	"bytes"
	"math"
	"slices"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/pingcap/tidb/pkg/parser/ast"
	"github.com/pingcap/tidb/pkg/parser/opcode"
	driver "github.com/pingcap/tidb/pkg/parser/test_driver"

	"github.com/tableroute/tableroute/internal/inspect"
	"github.com/tableroute/tableroute/internal/wire"
)

type valueKind uint8

const (
	unknownValue valueKind = iota
	nullValue
	defaultValue
	integerValue
	textValue
)

type value struct {
	kind    valueKind
	integer int64
	text    []byte
}

// operand is a literal, or else the parameter with the given number, counted from 1.
type operand struct {
	literal   value
	parameter int
}

func (r *reader) operand(expression ast.ExprNode) operand {
	switch n := expression.(type) {
	case *driver.ParamMarkerExpr:
		return operand{parameter: slices.Index(r.markers, n.Offset) + 1}
	case *driver.ValueExpr:
		return operand{literal: r.literal(n)}
	case *ast.DefaultExpr:
		if n.Name == nil {
			return operand{literal: value{kind: defaultValue}}
		}
	case *ast.UnaryOperationExpr:
		if v := r.operand(n.V).literal; n.Op == opcode.Minus && v.kind == integerValue {
			return operand{literal: value{kind: integerValue, integer: -v.integer}}
		}
	}
	return operand{}
}

func (r *reader) literal(n *driver.ValueExpr) value {
	switch n.Kind() {
	case driver.KindNull:
		return value{kind: nullValue}
	case driver.KindInt64:
		return value{kind: integerValue, integer: n.GetInt64()}
	case driver.KindUint64:
		if n.GetUint64() <= math.MaxInt64 {
			return value{kind: integerValue, integer: int64(n.GetUint64())}
		}
	case driver.KindString:
		// Under ANSI_QUOTES, "text" is a column.
		if text := n.GetString(); !bytes.Contains(r.text, []byte(`"`+text+`"`)) {
			return value{kind: textValue, text: []byte(text)}
		}
	}
	return value{}
}

// parameters are those of an execution. They are nil for other statements, and if they cannot be read.
type parameters []wire.Value

func (p parameters) valueOf(o operand) value {
	if o.parameter == 0 || o.parameter > len(p) {
		return o.literal
	}
	v := p[o.parameter-1]
	if n, ok := v.Integer(); ok {
		return value{kind: integerValue, integer: n}
	}
	switch {
	case v.Data == nil:
		return value{kind: nullValue}
	case v.Type == mysql.MYSQL_TYPE_VARCHAR,
		v.Type >= mysql.MYSQL_TYPE_TINY_BLOB && v.Type <= mysql.MYSQL_TYPE_STRING:
		return value{kind: textValue, text: v.Data}
	}
	return value{}
}

// spansOf returns the values that conditions leave a column.
func (p parameters) spansOf(column inspect.Column, conditions []condition) []span {
	bounds := anyValue[0]
	for _, c := range conditions {
		if !sameName(c.column, column.Name) {
			continue
		}
		if spans := p.listed(column, c.list); spans != nil {
			return spans
		}
		if !holdsIntegers(column) {
			continue
		}
		if low, ok := p.valueOf(c.low).code(column); ok {
			bounds.low = max(bounds.low, low)
		}
		if high, ok := p.valueOf(c.high).code(column); ok {
			bounds.high = min(bounds.high, high)
		}
	}
	return []span{bounds}
}

// listed returns nil unless every value is known.
func (p parameters) listed(column inspect.Column, list []operand) []span {
	var spans []span
	for _, o := range list {
		code, ok := p.valueOf(o).code(column)
		if !ok {
			return nil
		}
		spans = append(spans, span{code, code})
	}
	return spans
}
