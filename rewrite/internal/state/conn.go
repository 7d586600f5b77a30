// Package state holds what a connection's earlier statements mean for its later ones.
package state

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/tableroute/tableroute/rewrite/internal/lex"
	"github.com/tableroute/tableroute/rewrite/internal/placement"
	"github.com/tableroute/tableroute/routing"
)

// Context is what gives a statement its meaning on the source.
type Context struct {
	Schema  string
	Dialect lex.Dialect
}

// Conn is what is known of one connection. Call ContextChanged after changing its Context.
type Conn struct {
	Context
	TargetSchema   string // the default schema on the target
	ResultsCharset *lex.Charset

	ModeKnown    bool // Dialect is what the target has now
	ServerKnown  bool // the target has answered a look-up
	GTIDMayBeSet bool
	// RowsByPosition is set if the connection replays row events, whose values go to columns in their order.
	RowsByPosition bool

	Temporaries Temporaries
	// Functions holds the stored functions of some target schemas, in lower case, by schema.
	Functions map[string]map[string]bool

	exact, folded *placement.Rules
	key           []byte
	encodedSchema []byte
}

// Clone returns a Conn whose context can change by itself. The two share their maps.
func (c *Conn) Clone() *Conn {
	clone := *c
	clone.key = slices.Clone(c.key)
	return &clone
}

// SetRules takes the rules for a target that tells names apart by case, and for one that does not.
func (c *Conn) SetRules(exact, folded *placement.Rules) { c.exact, c.folded = exact, folded }

// Rules returns the rules that fit the target.
func (c *Conn) Rules() *placement.Rules {
	if c.Dialect.FoldCase {
		return c.folded
	}
	return c.exact
}

// Router is short for Rules().Router.
func (c *Conn) Router() *routing.Router { return c.Rules().Router }

// SetSchema sets the default schema, on the source and on the target.
func (c *Conn) SetSchema(source, target string) {
	c.Schema, c.TargetSchema = source, target
	c.ContextChanged()
}

// SetContext sets the context.
func (c *Conn) SetContext(context Context) {
	c.Context = context
	c.ContextChanged()
}

// ContextChanged updates what is derived from the context.
func (c *Conn) ContextChanged() {
	d := &c.Dialect
	c.key = append(c.key[:0], byte(d.Flavor), byte(d.Mode), 0)
	if d.FoldCase {
		c.key[2] = 1
	}
	c.key = binary.AppendUvarint(c.key, uint64(d.Version))
	for _, name := range [...]string{d.Charset.Name, c.Schema, c.TargetSchema} {
		c.key = append(binary.AppendUvarint(c.key, uint64(len(name))), name...)
	}
	c.encodedSchema, _ = d.Charset.Encode(c.Schema)
}

// Key returns what a plan depends on besides the shape. The caller must not change it.
func (c *Conn) Key() []byte { return c.key }

// EncodedSchema returns the source default schema in the client's charset. The caller must not change it.
func (c *Conn) EncodedSchema() []byte { return c.encodedSchema }

// SchemasDropped forgets a default schema that is gone, on the source or on the target.
func (c *Conn) SchemasDropped(source string, targets ...string) {
	schema, target := c.Schema, c.TargetSchema
	if schema == source {
		schema = ""
	}
	if slices.Contains(targets, target) {
		target = ""
	}
	c.SetSchema(schema, target)
}

// Fold returns a name as the target compares it.
func (c *Conn) Fold(name routing.Name) routing.Name {
	if c.Dialect.FoldCase {
		return name.Fold()
	}
	return name
}

// Decode converts a name from the client's charset.
func (c *Conn) Decode(text []byte) (string, error) {
	decoded, ok := c.Dialect.Charset.Decode(text)
	if !ok {
		return "", fmt.Errorf("%w: a name cannot be converted from charset %s; connect with utf8mb4",
			routing.ErrTableRoutingFailed, c.Dialect.Charset.Name)
	}
	return decoded, nil
}

// Encode converts text with names to the client's charset.
func (c *Conn) Encode(text string) ([]byte, error) {
	encoded, ok := c.Dialect.Charset.Encode(text)
	if !ok {
		return nil, fmt.Errorf("%w: a routed name cannot be written in charset %s; connect with utf8mb4",
			routing.ErrTableRoutingFailed, c.Dialect.Charset.Name)
	}
	return encoded, nil
}
