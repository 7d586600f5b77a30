package dump

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tableroute/tableroute/internal/sqlconn"
)

// packets reads the messages of a dump as streams, since one of them can hold a whole compressed transaction.
type packets struct {
	in        *bufio.Reader
	left      int  // bytes of the current packet
	continued bool // the message goes on in another packet
}

// patientConn gives up on a server that has gone silent, as one behind a broken network does.
type patientConn struct{ net.Conn }

func (c patientConn) Read(p []byte) (int, error) {
	_ = c.SetReadDeadline(time.Now().Add(silence)) // This fails only on a closed socket, as the read then does.
	n, err := c.Conn.Read(p)
	if err != nil {
		// The cause is kept as text, so that the end of the socket cannot pass for the end of a message.
		return n, fmt.Errorf("%w: %s", sqlconn.ErrLost, err.Error())
	}
	return n, nil
}

func newPackets(conn net.Conn) *packets {
	return &packets{in: bufio.NewReaderSize(patientConn{conn}, 256<<10)}
}

// next moves on to the next event. The last one must have been read to its end.
func (p *packets) next() error {
	if _, err := p.Read(nil); !errors.Is(err, io.EOF) {
		return cmp.Or(err, fmt.Errorf("%w: an event is longer than its header says", ErrBroken))
	}
	p.continued = true
	var kind [1]byte
	if _, err := io.ReadFull(p, kind[:]); err != nil {
		return err
	}
	switch kind[0] {
	case mysql.OK_HEADER:
		return nil
	case mysql.ERR_HEADER:
		return p.refusal()
	}
	return fmt.Errorf("%w: the source ended its log stream", sqlconn.ErrLost)
}

func (p *packets) refusal() error {
	body, err := io.ReadAll(p)
	if err != nil || len(body) < 8 {
		return errors.Join(sqlconn.ErrLost, err)
	}
	return &mysql.MyError{Code: binary.LittleEndian.Uint16(body), State: string(body[3:8]), Message: string(body[8:])}
}

// Read returns io.EOF at the end of the current message.
func (p *packets) Read(into []byte) (int, error) {
	for p.left == 0 {
		if !p.continued {
			return 0, io.EOF
		}
		header, err := p.in.Peek(4)
		if err != nil {
			return 0, err
		}
		p.left = int(mysql.FixedLengthInt(header[:3]))
		p.continued = p.left == mysql.MaxPayloadLen
		_, _ = p.in.Discard(4) // They have been peeked at.
	}
	n, err := p.in.Read(into[:min(len(into), p.left)])
	p.left -= n
	return n, err
}
