// Package spelling suggests what a mistyped word was meant to be.
package spelling

import (
	"math"

	"github.com/xrash/smetrics"
)

// Nearest returns the known word that takes the fewest edits to reach; of several, the first.
func Nearest[S ~string](word S, known []S) S {
	var nearest S
	fewest := math.MaxInt
	for _, candidate := range known {
		// A change costs as much as a removal and an insertion, which favours words that contain the given one.
		if edits := smetrics.WagnerFischer(string(word), string(candidate), 1, 1, 2); edits < fewest {
			nearest, fewest = candidate, edits
		}
	}
	return nearest
}
