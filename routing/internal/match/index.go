package match

// Index finds the first of many lists that matches a table, without trying them all.
type Index struct {
	lists []List
	// candidates holds, in order, the lists with a positive entry for these literals; "" stands for a pattern.
	candidates map[literals][]int
}

type literals struct{ schema, table string }

// NewIndex indexes lists by the literal names in them.
func NewIndex(lists []List) *Index {
	x := &Index{lists: lists, candidates: map[literals][]int{}}
	for i, list := range lists {
		for _, e := range list {
			key := literals{literalKey(e.Schema), literalKey(e.Table)}
			if known := x.candidates[key]; !e.Negated && (len(known) == 0 || known[len(known)-1] != i) {
				x.candidates[key] = append(known, i)
			}
		}
	}
	return x
}

func literalKey(p Part) string {
	if p.IsLiteral() {
		return p.Key
	}
	return ""
}

// First returns the position of the first list that matches.
func (x *Index) First(schema, table string) (position int, found bool) {
	first := len(x.lists)
	for _, key := range [...]literals{{schema, table}, {schema, ""}, {"", table}, {}} {
		for _, i := range x.candidates[key] {
			if i >= first {
				break
			}
			if x.lists[i].Matches(schema, table) {
				first = i
			}
		}
	}
	return first, first < len(x.lists)
}
