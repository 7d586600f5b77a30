package shadow

import (
	"errors"
	"fmt"
	"path/filepath"
	"reflect"
	"slices"

	"go.uber.org/zap"

	"github.com/tableroute/tableroute/cmd/internal/shadow/record"
	"github.com/tableroute/tableroute/cmd/internal/shadow/spool"
	"github.com/tableroute/tableroute/routing"
)

const (
	captureSegmentBytes = 64 << 20
	routesFile          = "routes.json"
)

// capturedRoutes holds every rule that the proxy has had, so that a replay on its server can stay off their tables.
type capturedRoutes struct {
	Version       int            `json:"version"`
	CaseSensitive bool           `json:"case_sensitive"`
	Origin        string         `json:"origin,omitempty"`
	Rules         []routing.Rule `json:"rules"`
}

func readRoutes(dir string) (routes capturedRoutes, found bool, err error) {
	found, err = readJSON(filepath.Join(dir, routesFile), &routes, &routes.Version)
	return routes, found, err
}

// CaptureOptions say where a capture is kept.
type CaptureOptions struct {
	Dir string
	// MaxBytes bounds the folder, with what earlier runs have left in it.
	MaxBytes int
}

// Capture records traffic in a folder.
type Capture struct {
	options  CaptureOptions
	log      *zap.Logger
	routes   capturedRoutes
	writer   *spool.Writer
	recorder *record.Recorder // nil before Start
	ended    chan struct{}
}

// openCapture goes on from what the folder holds. Nothing is recorded before [Capture.Start].
func openCapture(options CaptureOptions, log *zap.Logger) (*Capture, error) {
	c := &Capture{options: options, log: log, ended: make(chan struct{})}
	var err error
	c.routes, _, err = readRoutes(options.Dir)
	if err == nil {
		c.writer, err = spool.OpenWriter(options.Dir, captureSegmentBytes)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot capture: %w; give --capture another folder", err)
	}
	return c, nil
}

// addRules notes rules that the proxy is about to use.
func (c *Capture) addRules(router *routing.Router) error {
	c.routes.Version, c.routes.CaseSensitive = storeVersion, router.Config().CaseSensitive
	c.routes.Origin = router.Origin()
	added := slices.DeleteFunc(slices.Clone(router.Rules()), func(rule routing.Rule) bool {
		return slices.ContainsFunc(c.routes.Rules, func(old routing.Rule) bool { return reflect.DeepEqual(old, rule) })
	})
	c.routes.Rules = append(added, c.routes.Rules...)
	return writeJSON(filepath.Join(c.options.Dir, routesFile), c.routes)
}

// Start starts recording.
func (c *Capture) Start() {
	c.log.Info("capturing traffic, with the values in its statements", zap.String("dir", c.options.Dir))
	c.recorder = record.Start(record.Options{Spool: c.writer, Limit: int64(c.options.MaxBytes), HashRows: true})
	go func() {
		defer close(c.ended)
		<-c.recorder.Done()
		switch err := c.recorder.Err(); {
		case errors.Is(err, record.ErrFull):
			c.log.Warn("the capture has reached its size limit, and has ended; raise --capture-max-bytes for more",
				zap.Int("limit", c.options.MaxBytes))
		case err != nil:
			c.log.Error("the capture has failed, and has ended", zap.Error(err))
		}
	}()
}

// Close ends the capture. Transactions that are still open are not in it.
func (c *Capture) Close() {
	if c.recorder == nil {
		_ = c.writer.Close() // nothing was written
		return
	}
	c.recorder.Close()
	<-c.ended
}
