package rewrite

import (
	"reflect"
	"testing"

	"github.com/tableroute/tableroute/internal/profile"
	"github.com/tableroute/tableroute/routing"
)

func profileSession(t *testing.T) *Session {
	t.Helper()
	router, err := routing.New(routing.Config{})
	if err != nil {
		t.Fatal(err)
	}
	s := New(router, Options{}).NewSession("", nil)
	s.Assume(Context{Schema: "sales"})
	return s
}

// piecesOf returns the statements of each step of a packet.
func piecesOf(t *testing.T, s *Session, packet string) (steps [][]profile.Piece) {
	t.Helper()
	for sql := []byte(packet); len(sql) > 0; {
		step, err := s.Query(sql, true)
		if err != nil {
			t.Fatalf("%s: %v", sql, err)
		}
		steps, sql = append(steps, step.Pieces(nil, sql)), step.Rest
		if err := step.Done(nil); err != nil {
			t.Fatal(err)
		}
	}
	return steps
}

func TestProfileTraits(t *testing.T) {
	for sql, want := range map[string]profile.Trait{
		"SELECT sleep, `timestamp` FROM t":         0,
		"UPDATE t SET timestamp = 1":               0,
		"ROLLBACK WORK TO SAVEPOINT s":             0,
		"XA END 'x'":                               0,
		"ROLLBACK AND CHAIN":                       profile.Ends,
		"XA PREPARE 'x'":                           profile.Ends,
		"START TRANSACTION":                        profile.MayCommit,
		"SET SESSION autocommit := 1":              profile.MayCommit,
		"SET @autocommit = @@autocommit":           profile.Variables,
		"SET @@session.timestamp=1":                profile.Variables | profile.SetsClock,
		"/*!80011 SET `gtid_next` = 'AUTOMATIC'*/": profile.SetsGTID,
		"TRUNCATE t":                               profile.Defines | profile.MayCommit,
		"DROP TEMPORARY TABLE t":                   profile.Defines,
		"SET ROLE ALL":                             profile.ServerWide,
		"SELECT 1 INTO OUTFILE 'f'":                profile.ServerWide,
		"CREATE USER u":                            profile.ServerWide | profile.MayCommit,
		"DO get_lock ('x', SLEEP(1))":              profile.UserLocks | profile.Waits,
		"DO (SELECT 1 FROM t FOR UPDATE NOWAIT)":   profile.LocksRows,
		"SELECT 1 FROM t FOR SHARE":                0,
		"INSERT INTO t VALUES (ROW_COUNT())":       profile.LooksBack,
	} {
		if got := piecesOf(t, profileSession(t), sql)[0][0].Traits; got != want {
			t.Errorf("%s: traits %b, want %b", sql, got, want)
		}
	}
}

func TestShapesHoldNoValue(t *testing.T) {
	for sql, want := range map[string]string{
		`SELECT /* a */ "b", 0xc, 0b1, 1.5e3, -2 # d`:            "SELECT ?, ?, ?, ?, -?",
		"SELECT /*+ SET_VAR(x = 'a') */ _utf8'b'\n\tFROM t;":     "SELECT _utf8? FROM t",
		"INSERT INTO t (a, b) VALUES (1, 'x'), (2, 'y')":         "INSERT INTO t (a, b) VALUES (?)",
		"CREATE USER u IDENTIFIED /*!80000 BY 'x' */ /*!99999*/": "CREATE USER u IDENTIFIED BY ?",
	} {
		if got := piecesOf(t, profileSession(t), sql)[0][0].Shape; got != want {
			t.Errorf("%s: shape %q, want %q", sql, got, want)
		}
	}
}

func TestACommitCanStartAStep(t *testing.T) {
	s := profileSession(t)
	s.PauseAtCommits(true)
	var got [][]string
	for _, step := range piecesOf(t, s, "BEGIN; SELECT ';';DO 1; COMMIT; DO 2;") {
		var texts []string
		for _, piece := range step {
			texts = append(texts, string(piece.Text))
		}
		got = append(got, texts)
	}
	if want := [][]string{{"BEGIN", " SELECT ';'", "DO 1;"}, {" COMMIT", " DO 2;"}}; !reflect.DeepEqual(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
