package lex

// A statement of megabytes is nearly always one item over and over: a row with NOW() in it, t.id = 1 OR, a WHEN.
// Its shape would be as large as itself, and its plan many times that. So an item whose text is that of an
// earlier one in the same list is left out of the shape, as a comment is. It names nothing new, and
// [Shape.EachRepeat] lets it have the same edits.

const (
	longShape    = 32 << 10 // a shorter one is not folded
	longList     = 1 << 10  // source bytes of a list before it is folded, which also keeps a label's text whole
	longestItem  = 2 << 10
	mostItems    = 4 << 10 // the different items that are remembered of one list
	deepestLevel = 64      // folding ends at more parentheses
)

// ScanFolding is Scan for a statement that holds no semicolon. It leaves repeated items out of a long one.
func (s *Shape) ScanFolding(prefix, sql []byte, d *Dialect) {
	s.reset(prefix, sql, d)
	for i := 0; len(s.key)+i-s.copied < longShape; {
		limit := min(len(sql), i+longShape)
		i = s.advance(i, limit)
		if i < limit || i >= len(sql) {
			s.finish(i)
			return
		}
	}
	s.reset(prefix, sql, d)
	(&folder{shape: s}).run()
}

// Repeated returns the items of the text that also stand for others, which were left out.
func (s *Shape) Repeated() []Span { return s.repeated }

// IsFolded reports whether the text may differ from what Scan gives.
func (s *Shape) IsFolded() bool { return s.folded }

// EachRepeat reads the statement again, and calls visit for each item that the shape leaves out. The item is then
// at the end of the text, from at on, and first is the item with the same text. All before it is as in the final shape.
func (s *Shape) EachRepeat(visit func(first Span, at int)) {
	dialect := s.dialect
	s.reset(s.key[:s.prefix], s.source, &dialect)
	(&folder{shape: s, visit: visit}).run()
}

// separator is what stands between the items of a list. Each kind binds more tightly than those before it.
type separator int

const (
	byUnion separator = iota
	byComma
	byWhen
	byOr
	byAnd
	separators
)

// list is a run of items. Each starts with its separator.
type list struct {
	start int // in the source, or 0 if there is no list
	// The present item: its start in the source and in the text, and how many items had been left out by then.
	itemSource, itemText, foldsBefore int
	seen                              map[string]*firstItem
}

type firstItem struct {
	Span
	repeated bool
}

// level is what is between a pair of parentheses, or CASE and END.
type level struct {
	lists  [separators]list
	isCase bool
	// values is set where commas separate values or rows, not tables or the columns of a result.
	values bool
}

type folder struct {
	shape    *Shape
	visit    func(first Span, at int)
	levels   []level
	folds    int
	lastFold int // the number of holes when the last item was left out
}

// startsClause holds the words after which the same text may mean another table.
var startsClause = NewWords(`
	EXCEPT FOR FROM GROUP HAVING INTERSECT INTO JOIN MINUS ON ORDER RETURNING SELECT SET STRAIGHT_JOIN TABLE UPDATE
	USING VALUES WHERE WINDOW WITH`)

func (f *folder) run() {
	s := f.shape
	sql, charset := s.source, s.dialect.Charset
	s.folded, f.levels = true, make([]level, 1)
	i := 0
	for i < len(sql) && sql[i] != ';' && len(f.levels) < deepestLevel {
		switch c := sql[i]; {
		case c == ' ':
			i++
		case c == ',':
			i = f.comma(i)
		case c == '(':
			i = f.open(i)
		case c == ')':
			f.close()
			i = s.advance(i, i+1)
		case charset.classes[c] == classLetter:
			i = f.word(i, charset.wordEnd(sql, i))
		default:
			i = s.advance(i, i+1)
		}
	}
	s.finish(s.advance(i, len(sql)))
}

func (f *folder) top() *level { return &f.levels[len(f.levels)-1] }

func (f *folder) push(l level) { f.levels = append(f.levels, l) }

func (f *folder) open(i int) int {
	s := f.shape
	wasInRows := s.inRows
	next := s.advance(i, i+1)
	if s.inRows && !wasInRows {
		f.top().values = true
	}
	f.push(level{values: true})
	if next > i+1 {
		return next
	}
	return s.literalRun(next)
}

func (f *folder) close() {
	for wasCase := true; wasCase && len(f.levels) > 1; {
		wasCase = f.top().isCase
		f.levels = f.levels[:len(f.levels)-1]
	}
}

func (f *folder) comma(i int) int {
	if !f.top().values {
		clear(f.top().lists[byComma:])
		return i + 1
	}
	f.separate(byComma, i)
	if len(f.levels) == 1 {
		return i + 1
	}
	return f.shape.literalRun(i + 1)
}

func (f *folder) word(start, end int) int {
	sql := f.shape.source
	var buffer [len("STRAIGHT_JOIN")]byte
	if end-start > len(buffer) || at(sql, end) == '.' {
		return end
	}
	upper := buffer[:end-start]
	for i := range upper {
		upper[i] = sql[start+i]
		if within(upper[i], 'a', 'z') {
			upper[i] -= 'a' - 'A'
		}
	}
	switch top := f.top(); string(upper) {
	case "UNION":
		f.separate(byUnion, start)
	case "WHEN":
		f.separate(byWhen, start)
	case "OR":
		f.separate(byOr, start)
	case "AND":
		f.separate(byAnd, start)
	case "CASE":
		f.push(level{isCase: true})
	case "END":
		if top.isCase {
			f.levels = f.levels[:len(f.levels)-1]
		}
	default:
		if startsClause[string(upper)] {
			clear(top.lists[byComma:])
			top.values = string(upper) == "VALUES"
		}
	}
	return end
}

// separate ends the present item of a list at a separator, and starts the next.
func (f *folder) separate(kind separator, i int) {
	s, top := f.shape, f.top()
	clear(top.lists[kind+1:])
	l := &top.lists[kind]
	switch {
	case l.start == 0:
		l.start = i
	case l.itemSource-l.start > longList && l.foldsBefore == f.folds:
		s.key, s.copied = append(s.key, s.source[s.copied:i]...), i
		f.foldIfSeen(l, i)
	}
	l.itemSource, l.itemText, l.foldsBefore = i, len(s.key)-s.prefix+i-s.copied, f.folds
}

// foldIfSeen takes the item that ends the text, and the source at end, out of the text if the list has its like.
func (f *folder) foldIfSeen(l *list, end int) {
	s := f.shape
	item := s.Text()[l.itemText:]
	first := l.seen[string(item)]
	if first == nil {
		if len(item) <= longestItem && len(l.seen) < mostItems {
			if l.seen == nil {
				l.seen = map[string]*firstItem{}
			}
			l.seen[string(item)] = &firstItem{Span: Span{l.itemText, l.itemText + len(item)}}
		}
		return
	}
	if !first.repeated {
		first.repeated, s.repeated = true, append(s.repeated, first.Span)
	}
	if f.visit != nil {
		f.visit(first.Span, l.itemText)
	}
	s.key = s.key[:s.prefix+l.itemText]
	for len(s.holes) > 0 && s.holes[len(s.holes)-1].textEnd > l.itemText {
		s.holes = s.holes[:len(s.holes)-1]
	}
	if n := len(s.holes); f.folds > 0 && n == f.lastFold && s.holes[n-1].textEnd == l.itemText {
		s.holes[n-1].sourceEnd = end
	} else {
		s.key = append(s.key, ' ')
		s.holes = append(s.holes, hole{l.itemText + 1, end})
	}
	f.folds, f.lastFold = f.folds+1, len(s.holes)
}

// literalRun reduces the literal items that start at i to one mark, so that rows have
// the same text wherever their NULLs are. It returns the index from which to go on.
func (s *Shape) literalRun(i int) int {
	charset, sql := s.dialect.Charset, s.source
	end := i
	for next := i; ; {
		start := charset.spaceEnd(sql, next)
		if start == len(sql) {
			break
		}
		literalEnd := s.literalEnd(start)
		after := charset.spaceEnd(sql, literalEnd)
		if literalEnd == start || at(sql, after) != ',' && at(sql, after) != ')' {
			break
		}
		end, next = after, after+1
		if sql[after] == ')' {
			break
		}
	}
	if end == i {
		return i
	}
	return s.cut(i, end, listMark)
}
