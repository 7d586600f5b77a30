package routing

// For returns the same ledger as seen under a router. The source names that it is given are those of the router's
// origin, and their rules say how they may share a table, so its caller need set neither in an [Entry].
// Closing one closes all.
func (l *Ledger) For(router *Router) *Ledger { return &Ledger{l.contents, router} }

// Origin returns the origin whose source names the ledger is given.
func (l *Ledger) Origin() string {
	if l.router == nil {
		return ""
	}
	return l.router.origin
}

// IsPrivate reports whether an entry is for an object that is this origin's alone, under its source name:
// not another origin's, a history, or a table that sources share.
func (l *Ledger) IsPrivate(e Entry) bool { return e.Origin == l.Origin() && e.isPrivate() }

// wanted returns the entry that a source would have.
func (l *Ledger) wanted(kind Kind, source, target Name) *Entry {
	e := &Entry{Kind: kind, Source: source, Target: target}
	l.stamp(e)
	return e
}

func (l *Ledger) stamp(e *Entry) {
	if l.router == nil {
		return
	}
	e.Origin, e.Sharing = l.router.origin, Exclusive
	if e.Kind == KindTable {
		e.Sharing = l.router.sharing(e.Source)
	}
}

func (l *Ledger) stampAll(in *intent) {
	for _, m := range in.mentions() {
		l.stamp(m.Entry)
	}
	if in.PutSchema != nil && l.router != nil {
		in.PutSchema.Origin = l.Origin()
	}
	in.origin, in.handsOver = l.Origin(), len(in.handovers()) > 0
}
