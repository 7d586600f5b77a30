package verify

// Document is the output of verify --json, to which fields may only be added.
type Document struct {
	OK       bool        `json:"ok"`
	Tables   []tableJSON `json:"tables"`
	Rows     int64       `json:"rows"`
	Failed   int         `json:"failed"`
	Unrouted int         `json:"unrouted"`
	Notes    []string    `json:"notes"`
}

type nameJSON struct {
	Schema string `json:"schema"`
	Table  string `json:"table,omitempty"`
}

type tableJSON struct {
	Source      nameJSON     `json:"source"`
	Target      nameJSON     `json:"target"`
	OK          bool         `json:"ok"`
	View        bool         `json:"view,omitempty"`
	Problem     string       `json:"problem,omitempty"`
	Rows        int64        `json:"rows"`
	Missing     int64        `json:"missing"`
	Changed     int64        `json:"changed"`
	Extra       int64        `json:"extra"`
	Unsettled   int64        `json:"unsettled"`
	Superseded  int64        `json:"superseded,omitempty"`
	TargetOnly  []string     `json:"target_only_columns,omitempty"`
	Notes       []string     `json:"notes,omitempty"`
	Differences []Difference `json:"differences"`
}

// Document returns all the results that were added.
func (r *Report) Document() Document {
	d := Document{OK: r.Failed == 0, Rows: r.rows, Failed: r.Failed, Unrouted: r.Unrouted}
	d.Notes = append([]string{}, r.Notes...)
	for _, t := range r.results {
		d.Tables = append(d.Tables, tableJSON{
			Source: nameJSON(t.Source), Target: nameJSON(t.Target), OK: t.OK(), View: t.View, Problem: t.Problem,
			Rows: t.Rows, Missing: t.Count[Missing], Changed: t.Count[Changed], Extra: t.Count[Extra],
			Unsettled: t.Count[Unsettled], Superseded: t.Superseded, TargetOnly: t.TargetOnly, Notes: t.Notes,
			Differences: append([]Difference{}, t.Differences...),
		})
	}
	return d
}
