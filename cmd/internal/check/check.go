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
	Ledger *routing.Ledger // to bring in line with Target
}

// Run makes the checks. Its error is a failure to make them; what they find is in the report.
func Run(ctx context.Context, options Options) (*Report, error) {
	report := newReport(len(options.Router.Rules()))
	if options.Source.IsZero() && options.Ledger == nil {
		return report, nil
	}
	var target *server
	if options.Ledger != nil || options.Target.User != "" {
		var err error
		if target, err = connect(ctx, options.Target); err != nil {
			return nil, fmt.Errorf("target: %w", err)
		}
		defer target.close()
	}
	var source *survey
	if !options.Source.IsZero() {
		var err error
		if source, err = surveySource(ctx, options, target); err != nil {
			return nil, fmt.Errorf("source: %w", err)
		}
		source.report(report)
	}
	if options.Ledger != nil {
		if err := adopt(options.Router, options.Ledger, source, target, report); err != nil {
			return nil, err
		}
	}
	return report, nil
}

func surveySource(ctx context.Context, options Options, target *server) (*survey, error) {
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
	folds, same := source.folds, options.Source.Address == options.Target.Address
	if target != nil {
		folds, same = target.folds, source.identity == target.identity
	}
	return newSurvey(options.Router, content, folds, same), nil
}
