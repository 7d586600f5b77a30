// Package check holds the rules against real servers: it finds what would go wrong with a source's
// tables, and brings a ledger in line with a target.
package check

import (
	"context"
	"fmt"

	"github.com/tableroute/tableroute/internal/dburl"
	"github.com/tableroute/tableroute/routing"
)

// Options says what to check. Without a source or a ledger there is nothing to do.
type Options struct {
	Router *routing.Router
	Source dburl.URL
	Target dburl.URL       // without a ledger it only tells how names compare, if it has a login
	Ledger *routing.Ledger // to hold against the rules; may be nil
	Adopt  bool            // bring Ledger in line with Target first
}

// Run makes the checks. Its error is a failure to make them; what they find is in the report.
func Run(ctx context.Context, options Options) (*Report, error) {
	report := newReport(len(options.Router.Rules()))
	if options.Source.IsZero() && !options.Adopt {
		report.checkLedger(options)
		return report, nil
	}
	var target *server
	if options.Adopt || options.Target.User != "" {
		var err error
		target, err = connect(ctx, options.Target)
		if err != nil {
			return nil, fmt.Errorf("target: %w", err)
		}
		defer target.close()
	}
	var source *survey
	if !options.Source.IsZero() {
		var err error
		source, err = surveySource(ctx, options, target, report)
		if err != nil {
			return nil, fmt.Errorf("source: %w", err)
		}
	}
	if options.Adopt {
		if err := adopt(options.Router, options.Ledger, source, target, report); err != nil {
			return nil, err
		}
	}
	report.checkLedger(options)
	return report, nil
}

// checkLedger finds what would keep a proxy from starting.
func (r *Report) checkLedger(options Options) {
	if options.Ledger == nil {
		return
	}
	for e, err := range options.Ledger.Misplaced(options.Router) {
		r.problem(wouldMove, err.Error(), e.Source)
	}
}

func surveySource(ctx context.Context, options Options, target *server, report *Report) (*survey, error) {
	source, err := connect(ctx, options.Source)
	if err != nil {
		return nil, err
	}
	defer source.close()
	content, err := source.inventory(options.Router)
	if err != nil {
		return nil, err
	}
	// A target that we cannot ask most likely compares names as the source does.
	folds, same := source.FoldsCase, options.Source.Address == options.Target.Address
	if target != nil {
		folds, same = target.FoldsCase, source.Same(target.Server)
	}
	s := newSurvey(options.Router, content, folds, same)
	s.report(report)
	return s, s.reportPolicies(report, source.query)
}
