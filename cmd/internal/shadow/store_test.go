package shadow

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.uber.org/zap"

	"github.com/tableroute/tableroute/cmd/internal/shadow/report"
)

// The first release wrote these: one after a drain, and one that a crash left.
func TestAReleasedStatusOpens(t *testing.T) {
	for name, want := range map[string]string{"drained": "",
		"crashed": "ended without a drain, and its queue was lost"} {
		dir := t.TempDir()
		if err := os.CopyFS(dir, os.DirFS(filepath.Join("testdata", "released", name))); err != nil {
			t.Fatal(err)
		}
		for range 2 { // the second time, as this version has saved it
			live, err := Open(t.Context(), Options{Dir: dir, QueueBytes: 1 << 20, Logger: zap.NewNop()})
			if err != nil {
				t.Fatal(err)
			}
			d := live.store.divergence()
			if d == nil {
				d = &report.Divergence{}
			}
			if !strings.HasSuffix(d.Reason, want) || d.Since.IsZero() != (want == "") {
				t.Errorf("%s: got %+v", name, d)
			}
			if err := live.store.saveStatus(false); err != nil {
				t.Fatal(err)
			}
			live.Close(0)
		}
	}
}

func TestADamagedQueueIsADivergenceAndNoObstacle(t *testing.T) {
	options := Options{Dir: t.TempDir(), QueueBytes: 1 << 20, Logger: zap.NewNop()}
	live, err := Open(t.Context(), options)
	if err != nil || live.store.saveStatus(false) != nil {
		t.Fatal(err)
	}
	live.Close(0)
	segment := filepath.Join(options.Dir, queueFolder, "0000000000000000.traffic")
	if err := os.WriteFile(segment, []byte("something else"), 0o600); err != nil {
		t.Fatal(err)
	}
	live, err = Open(t.Context(), options)
	if err != nil {
		t.Fatal(err)
	}
	defer live.Close(0)
	if d := live.store.divergence(); d == nil || !strings.Contains(d.Reason, "was dropped") {
		t.Errorf("got %+v", d)
	}
}
