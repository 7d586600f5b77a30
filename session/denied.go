package session

import (
	"slices"

	"github.com/go-mysql-org/go-mysql/mysql"
	"go.uber.org/zap"

	"github.com/tableroute/tableroute/rewrite"
)

var denials = []uint16{
	mysql.ER_DBACCESS_DENIED_ERROR, mysql.ER_TABLEACCESS_DENIED_ERROR,
	mysql.ER_COLUMNACCESS_DENIED_ERROR, mysql.ER_PROCACCESS_DENIED_ERROR,
}

// explainDenial logs where the names of a denied statement went, since the client's error shows source names, for
// which the account may well have grants. step is nil for a login. It reports whether there was anything to say.
func explainDenial(log *zap.Logger, step *rewrite.Step, failure *mysql.MyError, restored string) bool {
	if !slices.Contains(denials, failure.Code) {
		return false
	}
	var routed []string
	if step != nil {
		for _, route := range step.Routes() {
			if route.Source != route.Target {
				routed = append(routed, route.Source.String()+" is "+route.Target.String())
			}
		}
	}
	if routed == nil && restored == failure.Message {
		return false
	}
	const mostNames = 10
	log.Warn("the target denied access; grants must be on the routed names, not the source's",
		zap.String("answer", failure.Message), zap.Strings("routed", routed[:min(len(routed), mostNames)]))
	return true
}
