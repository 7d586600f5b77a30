package binlogevent

// Annotation returns the SQL that a Rows_query or Annotate_rows event quotes.
func (e Event) Annotation() []byte {
	body := e.body()
	if e.Type() == TypeRowsQuery && len(body) > 0 {
		return body[1:] // a length that overflows, so every reader ignores it
	}
	return body
}

// WithAnnotation returns a Rows_query or Annotate_rows event with other SQL.
func (e Event) WithAnnotation(sql []byte) Event {
	if e.Type() == TypeRowsQuery {
		return e.with(TypeRowsQuery, []byte{byte(len(sql))}, sql)
	}
	return e.with(e.Type(), sql)
}
