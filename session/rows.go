package session

import (
	"github.com/tableroute/tableroute/internal/wire"
	"github.com/tableroute/tableroute/rewrite"
)

func (r *responder) relayColumn(payload []byte) error {
	c, err := wire.ParseColumn(payload)
	if err != nil {
		return r.target.conn.Blame(err)
	}
	r.types = append(r.types, c.Type)
	names := &r.column
	*names = rewrite.Column{
		Schema: c.Schema, Table: c.Table, OriginalTable: c.OriginalTable, Name: c.Name, OriginalName: c.OriginalName,
	}
	if r.step != nil && r.step.RestoreColumn(names) {
		c.Schema, c.Table, c.OriginalTable = names.Schema, names.Table, names.OriginalTable
		c.Name, c.OriginalName = names.Name, names.OriginalName
		r.client.scratch = c.Append(r.client.scratch[:0])
		payload = r.client.scratch
	}
	*names = rewrite.Column{}
	return r.client.conn.WritePacket(payload)
}

// relayRows passes on rows, and reads the packet that ends them.
// It does not look at them unless they hold names or the tap wants them.
func (r *responder) relayRows() error {
	restores, tapped := r.step != nil && r.step.RestoresRows(), r.tap != nil && r.tap.WantsRows(r.types)
	if !restores && !tapped {
		if err := r.target.conn.CopyRows(r.client.conn); err != nil {
			return err
		}
	}
	var row wire.BinaryRow
	for {
		part, payload, err := r.target.next()
		if err != nil || part != wire.PartRow {
			return err
		}
		if restores {
			payload, err = r.restoreRow(payload, &row)
		}
		if err != nil {
			return r.target.conn.Blame(err)
		}
		if payload == nil {
			continue
		}
		if tapped {
			r.tap.Row(payload)
		}
		if err := r.client.conn.WritePacket(payload); err != nil {
			return err
		}
	}
}

// restoreRow returns the row with source names in it, or nil if the client is not to see it. row is scratch space.
func (r *responder) restoreRow(payload []byte, row *wire.BinaryRow) ([]byte, error) {
	if r.target.reply.HasBinaryRows() {
		if err := row.Parse(payload, r.types); err != nil || !r.step.RestoreRow(row.Cells) {
			return nil, err
		}
		r.client.scratch = row.Append(r.client.scratch[:0])
		return r.client.scratch, nil
	}
	if row.Cells == nil {
		row.Cells = make([][]byte, len(r.types))
	}
	if err := wire.ParseTextRow(payload, row.Cells); err != nil || !r.step.RestoreRow(row.Cells) {
		return nil, err
	}
	r.client.scratch = wire.AppendTextRow(r.client.scratch[:0], row.Cells)
	return r.client.scratch, nil
}

// relayUpload passes on the target's request for a file, and the file. Its packets are data, whatever they look like.
func (r *responder) relayUpload(request []byte) error {
	client, target := r.client.conn, r.target.conn
	client.Keep() // the statements after this one are still in the command's packet
	if err := client.Send(request); err != nil {
		return err
	}
	if r.tap == nil {
		if err := client.CopyUpload(target); err != nil {
			return err
		}
	}
	for {
		data, err := client.ReadPacket()
		if err != nil {
			return err
		}
		if r.tap != nil {
			r.tap.Upload(data)
		}
		if err := target.Send(data); err != nil || len(data) == 0 {
			return err
		}
	}
}
