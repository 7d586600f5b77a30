package rewrite

// run runs an extra statement, in the client's charset. Offline it is left to the caller.
func (s *Session) run(sql string) error {
	if s.offline() {
		s.step.Before = append(s.step.Before, sql)
		return nil
	}
	_, err := s.server.Query(sql)
	return err
}

// inSequence runs all statements but the last, and returns that one for the client's answer.
func (s *Session) inSequence(statements []Text) (Text, error) {
	if len(statements) == 0 {
		return nil, nil
	}
	last := len(statements) - 1
	for _, statement := range statements[:last] {
		if err := s.run(statement.String()); err != nil {
			return nil, err
		}
		if err := s.leaveGTID(); err != nil {
			return nil, err
		}
	}
	return statements[last], nil
}
