package wire

import (
	"fmt"

	"github.com/go-mysql-org/go-mysql/mysql"
)

// Part is the role of one packet in a reply.
type Part uint8

// The parts of a reply.
const (
	PartEnd           Part = iota // ends a result: see [Reply.OK] and [Reply.Err]
	PartColumnCount               // starts a result set: see [Reply.Columns]
	PartColumn                    // defines a column or a parameter
	PartSeparator                 // the EOF after a list of definitions: see [Reply.OK]
	PartRow                       // a row, in the text or the binary format
	PartUploadRequest             // asks for the file of a LOAD DATA LOCAL
	PartPrepared                  // starts the reply to COM_STMT_PREPARE: see [Reply.Prepared]
	PartText                      // the whole reply to COM_STATISTICS
)

// replyState is what a reply expects next.
type replyState uint8

const (
	expectNothing replyState = iota
	expectResult
	expectColumn
	expectSeparator
	expectRow
	expectField // of COM_FIELD_LIST
	expectPrepared
	expectOK
	expectText
)

// Reply follows the server's reply to one command, packet by packet. It decodes only enough to find the end.
type Reply struct {
	// OK and Err describe the latest PartEnd or PartSeparator. Err is nil unless the result failed.
	OK  OK
	Err *mysql.MyError
	// Columns is the number of columns in the current result set.
	Columns  int
	Prepared PrepareOK

	capabilities Capabilities
	command      byte
	state        replyState
	left         int  // definitions in the current list
	nextList     int  // definitions in the list after it, for COM_STMT_PREPARE
	wantsCursor  bool // the client asked for one
	// outParameters marks the result set with a procedure's OUT parameters.
	// More follows it, although MySQL's EOF packet does not say so.
	outParameters bool
}

// NewReply expects the reply to a command. Of a command in pieces, the first piece is enough.
func NewReply(command []byte, capabilities Capabilities) Reply {
	r := Reply{capabilities: capabilities, command: command[0]}
	switch r.command {
	case mysql.COM_QUERY:
		r.state = expectResult
	case mysql.COM_STMT_EXECUTE:
		r.state = expectResult
		r.wantsCursor = len(command) > executeFlagsAt && command[executeFlagsAt]&cursorFlags != 0
	case mysql.COM_STMT_FETCH:
		r.state = expectRow
	case mysql.COM_STMT_PREPARE:
		r.state = expectPrepared
	case mysql.COM_FIELD_LIST:
		r.state = expectField
	case mysql.COM_STATISTICS:
		r.state = expectText
	case mysql.COM_STMT_CLOSE, mysql.COM_STMT_SEND_LONG_DATA, mysql.COM_QUIT:
		r.state = expectNothing
	default:
		r.state = expectOK
	}
	return r
}

// Done reports whether the reply is complete.
func (r *Reply) Done() bool { return r.state == expectNothing }

// InRows reports whether rows come next. They may be skipped: Next needs only the packet that ends them.
func (r *Reply) InRows() bool { return r.state == expectRow }

// HasBinaryRows reports whether rows are in the format of prepared statements.
func (r *Reply) HasBinaryRows() bool { return r.command != mysql.COM_QUERY }

// Next takes the reply's next packet and returns its role.
func (r *Reply) Next(payload []byte) (Part, error) {
	switch {
	case r.state == expectNothing:
		return PartEnd, fmt.Errorf("%w: a packet after the end of the reply", ErrMalformed)
	case IsErr(payload):
		return PartEnd, r.fail(payload)
	}
	switch r.state {
	case expectResult:
		return r.startResult(payload)
	case expectColumn:
		if r.left--; r.left == 0 {
			r.endDefinitions()
		}
		return PartColumn, nil
	case expectSeparator:
		return r.separator(payload)
	case expectRow:
		if !EndsRows(payload) {
			return PartRow, nil
		}
	case expectField:
		if !EndsRows(payload) {
			return PartColumn, nil
		}
	case expectPrepared:
		return PartPrepared, r.startPrepared(payload)
	case expectText:
		r.state = expectNothing
		return PartText, nil
	}
	return PartEnd, r.endResult(payload)
}

func (r *Reply) fail(payload []byte) (err error) {
	r.state, r.OK = expectNothing, OK{}
	r.Err, err = ParseErr(payload)
	return err
}

func (r *Reply) startResult(payload []byte) (_ Part, err error) {
	switch {
	case IsOKOrErr(payload):
		return PartEnd, r.endResult(payload)
	case payload[0] == mysql.LocalInFile_HEADER:
		return PartUploadRequest, nil
	}
	r.Columns, err = ParseColumnCount(payload)
	r.state, r.left = expectColumn, r.Columns
	return PartColumnCount, err
}

func (r *Reply) endResult(payload []byte) (err error) {
	r.OK, err = ParseOK(payload, r.capabilities)
	canContinue := r.command == mysql.COM_QUERY || r.command == mysql.COM_STMT_EXECUTE
	r.state = expectNothing
	if canContinue && (r.outParameters || r.OK.Status&mysql.SERVER_MORE_RESULTS_EXISTS != 0) {
		r.state = expectResult
	}
	r.outParameters = false
	return err
}

func (r *Reply) startPrepared(payload []byte) (err error) {
	r.Prepared, err = ParsePrepareOK(payload)
	r.state, r.left, r.nextList = expectColumn, r.Prepared.Parameters, r.Prepared.Columns
	if r.left == 0 {
		r.afterList()
	}
	return err
}

func (r *Reply) endDefinitions() {
	if r.capabilities.Has(mysql.CLIENT_DEPRECATE_EOF) {
		r.afterList()
		return
	}
	r.state = expectSeparator
}

func (r *Reply) separator(payload []byte) (_ Part, err error) {
	r.OK, err = ParseOK(payload, r.capabilities)
	if r.wantsCursor && r.OK.Status&mysql.SERVER_STATUS_CURSOR_EXISTS != 0 { // the rows are left for COM_STMT_FETCH
		return PartEnd, r.endResult(payload)
	}
	r.outParameters = r.OK.Status&mysql.SERVER_PS_OUT_PARAMS != 0
	r.afterList()
	return PartSeparator, err
}

func (r *Reply) afterList() {
	switch {
	case r.command != mysql.COM_STMT_PREPARE:
		r.state = expectRow
	case r.nextList > 0:
		r.state, r.left, r.nextList = expectColumn, r.nextList, 0
	default:
		r.state = expectNothing
	}
}

// IsOKOrErr tells the end of a login, or of a statement without rows, from whatever else can come in its place.
// An empty packet counts, so that decoding it reports the fault.
func IsOKOrErr(payload []byte) bool {
	return len(payload) == 0 || payload[0] == mysql.OK_HEADER || payload[0] == mysql.ERR_HEADER
}

// EndsRows reports whether a packet among rows is the EOF, OK or error after the last of them.
func EndsRows(payload []byte) bool {
	return len(payload) == 0 || FrameEndsRows(len(payload), payload[0])
}

// FrameEndsRows is EndsRows for a packet of which only the first frame's length and first byte are known.
// A row may begin like an EOF, but only if its first value is too long for one frame.
func FrameEndsRows(length int, first byte) bool {
	return length == 0 || first == mysql.ERR_HEADER || first == mysql.EOF_HEADER && length < MaxFrame
}
