// Package freename proposes names for a trigger or constraint whose own is taken in its target schema.
package freename

import (
	"fmt"
	"hash/crc32"
	"strings"

	"github.com/tableroute/tableroute/routing"
)

// Candidate returns the name to try: at attempt 0 the source's own, then that with its schema in front.
// Cutting makes long names equal, so after a few numbered attempts a hash keeps the search short.
func Candidate(source routing.Name, attempt int) string {
	const mostNumbered = 3
	suffix := ""
	switch {
	case attempt == 0:
		return source.Table
	case attempt > mostNumbered:
		suffix = fmt.Sprintf("_%08x", crc32.ChecksumIEEE(fmt.Append(nil, source, attempt)))
	case attempt > 1:
		suffix = fmt.Sprintf("_%d", attempt)
	}
	name := fmt.Sprintf("%.*s", routing.MaxNameLength-len(suffix), source.Schema+"_"+source.Table)
	return strings.TrimRight(name, " ") + suffix
}
