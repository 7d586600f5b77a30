package session

import (
	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tableroute/tableroute/internal/wire"
	"github.com/tableroute/tableroute/rewrite"
)

// rowFormat is how the rows of a reply arrive.
type rowFormat uint8

const (
	textRows   rowFormat = iota
	binaryRows           // of a prepared statement
	cursorRows           // binary, and left for COM_STMT_FETCH if the target opens a cursor
)

// relayResults passes on a whole reply except for its last packet.
func (r *renamer) relayResults(format rowFormat) (ending, error) {
	for {
		end, err := r.relayResult(format)
		if err != nil || !end.hasMore() {
			return end, err
		}
		if err := r.deliver(&end); err != nil {
			return ending{}, err
		}
	}
}

func (r *renamer) relayResult(format rowFormat) (ending, error) {
	payload, err := r.target.ReadPacket()
	switch {
	case err != nil:
		return ending{}, err
	case isVerdict(payload):
		return r.hold(payload)
	case payload[0] == mysql.LocalInFile_HEADER:
		return r.relayUpload(payload)
	}
	return r.relayResultSet(payload, format)
}

func (r *renamer) relayResultSet(header []byte, format rowFormat) (ending, error) {
	columns, err := wire.ParseColumnCount(header)
	if err != nil {
		return ending{}, r.target.Blame(err)
	}
	if err := r.client.WritePacket(header); err != nil {
		return ending{}, err
	}
	end, err := r.relayColumns(columns)
	if err != nil || end.failure != nil {
		return end, err
	}
	if r.separatesColumns() {
		if format == cursorRows && end.ok.Status&mysql.SERVER_STATUS_CURSOR_EXISTS != 0 {
			return end, nil
		}
		r.announceRest(&end)
		if err := r.writeEnding(&end); err != nil {
			return ending{}, err
		}
	}
	holdsOutParameters := end.ok.Status&mysql.SERVER_PS_OUT_PARAMS != 0
	end, err = r.relayRows(format)
	end.followed = holdsOutParameters
	return end, err
}

// relayColumns passes on a list of definitions. It returns the error that cut the list short, or the EOF after it if there is one.
func (r *renamer) relayColumns(count int) (ending, error) {
	r.types = r.types[:0]
	for range count {
		payload, err := r.target.ReadPacket()
		if err != nil {
			return ending{}, err
		}
		if wire.IsErr(payload) {
			return r.hold(payload)
		}
		if err := r.relayColumn(payload); err != nil {
			return ending{}, err
		}
	}
	if r.separatesColumns() {
		return r.readEnding()
	}
	return ending{}, nil
}

func (r *renamer) relayColumn(payload []byte) error {
	c, err := wire.ParseColumn(payload)
	if err != nil {
		return r.target.Blame(err)
	}
	r.types = append(r.types, c.Type)
	names := &r.column
	*names = rewrite.Column{Schema: c.Schema, Table: c.Table, OriginalTable: c.OriginalTable, Name: c.Name, OriginalName: c.OriginalName}
	if r.step.RestoreColumn(names) {
		c.Schema, c.Table, c.OriginalTable, c.Name, c.OriginalName = names.Schema, names.Table, names.OriginalTable, names.Name, names.OriginalName
		r.scratch = c.Append(r.scratch[:0])
		payload = r.scratch
	}
	*names = rewrite.Column{}
	return r.client.WritePacket(payload)
}

// relayRows streams rows without looking at them, unless they hold names or the tap wants them.
func (r *renamer) relayRows(format rowFormat) (ending, error) {
	restores, tapped := r.step != nil && r.step.RestoresRows(), r.tap != nil && r.tap.WantsRows()
	if !restores && !tapped {
		if err := r.target.CopyRows(r.client); err != nil {
			return ending{}, err
		}
		return r.readEnding()
	}
	var row wire.BinaryRow
	for {
		payload, err := r.target.ReadPacket()
		if err != nil {
			return ending{}, err
		}
		if wire.EndsRows(payload) {
			return r.hold(payload)
		}
		if restores {
			if payload, err = r.restoreRow(payload, format, &row); err != nil {
				return ending{}, r.target.Blame(err)
			}
		}
		if payload == nil {
			continue
		}
		if tapped {
			r.tap.Row(payload)
		}
		if err := r.client.WritePacket(payload); err != nil {
			return ending{}, err
		}
	}
}

// restoreRow returns the row with source names in it, or nil if the client is not to see it. row is scratch space.
func (r *renamer) restoreRow(payload []byte, format rowFormat, row *wire.BinaryRow) ([]byte, error) {
	if format != textRows {
		if err := row.Parse(payload, r.types); err != nil || !r.step.RestoreRow(row.Cells) {
			return nil, err
		}
		r.scratch = row.Append(r.scratch[:0])
		return r.scratch, nil
	}
	if row.Cells == nil {
		row.Cells = make([][]byte, len(r.types))
	}
	if err := wire.ParseTextRow(payload, row.Cells); err != nil || !r.step.RestoreRow(row.Cells) {
		return nil, err
	}
	r.scratch = wire.AppendTextRow(r.scratch[:0], row.Cells)
	return r.scratch, nil
}

// relayUpload passes on the target's request for a file, and the file. Its packets are data, whatever they look like.
func (r *renamer) relayUpload(request []byte) (ending, error) {
	r.client.Keep() // the statements after this one are still in the command's packet
	if err := r.client.Send(request); err != nil {
		return ending{}, err
	}
	if r.tap == nil {
		if err := r.client.CopyUpload(r.target); err != nil {
			return ending{}, err
		}
	}
	for {
		data, err := r.client.ReadPacket()
		if err != nil {
			return ending{}, err
		}
		if r.tap != nil {
			r.tap.Upload(data)
		}
		if err := r.target.Send(data); err != nil {
			return ending{}, err
		}
		if len(data) == 0 {
			return r.readEnding()
		}
	}
}
