package sqltext

import "regexp"

var generatedConstraint = regexp.MustCompile(`(?s)^(.+)(_(?:ibfk|chk)_\d+)$`)

// CutGenerated splits a name that servers make for a constraint, such as orders_ibfk_1, into its table's name and
// the rest. Such a name follows the table through a RENAME. For any other name both are empty.
func CutGenerated(constraint string) (table, suffix string) {
	if parts := generatedConstraint.FindStringSubmatch(constraint); parts != nil {
		return parts[1], parts[2]
	}
	return "", ""
}
