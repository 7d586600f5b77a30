package parity

import (
	"strings"
	"testing"

	"github.com/tableroute/tableroute/integration/internal/harness"
)

func TestParse(t *testing.T) {
	got := Parse("-- skip: fold mariadb (why)\nDO ';', `;`; /* ; */ DO 1--1;\nDELIMITER //\n/*!50000 DO 2; DO 3 */ //\nDELIMITER ;\nDO 4 # ;\n;-- the end")
	harness.Equal(t, got, Script{Skip: []string{"fold", "mariadb"}, Statements: []Statement{
		{2, "-- skip: fold mariadb (why)\nDO ';', `;`", false},
		{2, "/* ; */ DO 1--1", false},
		{4, "/*!50000 DO 2; DO 3 */", true},
		{6, "DO 4 # ;", false},
	}})
}

func TestParseFollowsTheSQLMode(t *testing.T) {
	got := Parse(`DO '\';'; SET sql_mode = 'NO_BACKSLASH_ESCAPES'; DO '\'; SET sql_mode = ''; DO '\';'`).Statements
	harness.Equal(t, []string{got[0].SQL, got[2].SQL, got[4].SQL}, []string{`DO '\';'`, `DO '\'`, `DO '\';'`})
}

func TestDiffSeesEachPartOfAnAnswer(t *testing.T) {
	other := []string{"other"}
	for _, c := range []struct {
		want      string
		proxied   Answer
		namesOnly bool
	}{
		{"outcome", Answer{Error: 1105}, false},
		{"counts", Answer{Counts: other}, false},
		{"column names", Answer{Labels: other}, false},
		{"rows", Answer{Rows: other}, false},
		{"outcome", Answer{Message: "other"}, true},
		{"column origins", Answer{Origins: other}, true},
	} {
		statement := Statement{SQL: "SELECT * FROM t"}
		what, _, _ := strings.Cut(Diff(statement, Answer{}, c.proxied, true), "\n")
		harness.Equal(t, what, c.want)
		harness.Equal(t, Diff(statement, Answer{}, c.proxied, false) == "", c.namesOnly)
	}
}
