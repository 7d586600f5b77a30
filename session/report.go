package session

import (
	"errors"
	"net"

	"github.com/go-mysql-org/go-mysql/mysql"
	"go.uber.org/zap"

	"github.com/tableroute/tableroute/routing"
)

// reporter tells the log and the metrics about one session.
type reporter struct {
	logger        *zap.Logger   // may be nil
	observer      Observer      // may be nil
	shapeObserver ShapeObserver // the same, or nil
	client        net.Conn
	connectionID  uint32
}

// log is for rare events: it makes a logger each time, so that an idle session keeps none.
func (r *reporter) log() *zap.Logger {
	if r.logger == nil {
		return zap.NewNop()
	}
	return r.logger.With(zap.Stringer("client", r.client.RemoteAddr()), zap.Uint32("connection", r.connectionID))
}

// refusal turns an error of the proxy's own into what the client is sent, and records it.
func (r *reporter) refusal(err error) *mysql.MyError {
	message := err.Error()
	cause, named := errors.AsType[routing.Cause](err)
	if !named {
		cause, message = ErrInternal, ErrInternal.Error()+": "+message
	}
	if r.observer != nil {
		r.observer.Refusal(cause)
	}
	r.log().Warn("refused", zap.String("cause", string(cause)), zap.String("reason", message))
	return &mysql.MyError{
		Code: mysql.ER_UNKNOWN_ERROR, State: mysql.DEFAULT_MYSQL_STATE, Message: "tableroute: " + message,
	}
}

// replicaRefusal is refusal under the one error number on which a replica stops and shows the message.
func (r *reporter) replicaRefusal(err error) *mysql.MyError {
	failure := r.refusal(err)
	failure.Code = mysql.ER_MASTER_FATAL_ERROR_READING_BINLOG
	return failure
}

// clientError returns what the client is sent for an error from package rewrite.
func (r *reporter) clientError(err error) *mysql.MyError {
	_, isRefusal := errors.AsType[routing.Cause](err)
	if failure, ok := errors.AsType[*mysql.MyError](err); ok && !isRefusal {
		return failure
	}
	return r.refusal(err)
}

func (r *reporter) ended(why error) {
	ending := endingOf(why)
	level, message := zap.DebugLevel, "connection ended"
	switch ending {
	case ClientFault, TargetFault:
		level, message = zap.WarnLevel, "connection failed"
	case ProxyFault:
		level, message = zap.ErrorLevel, "connection failed"
	}
	if r.logger != nil && r.logger.Core().Enabled(level) {
		r.log().Log(level, message, zap.String("ending", string(ending)), zap.Error(why))
	}
}
