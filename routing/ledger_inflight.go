package routing

// InFlight returns the changes that have begun and not ended, for the holder of a ledger that keeps its own
// journal. The caller must not change their lists.
func (l *Ledger) InFlight() []Change {
	return view(l, func(b *book) (changes []Change) {
		for _, in := range b.intents {
			changes = append(changes, in.Change)
		}
		return changes
	})
}
