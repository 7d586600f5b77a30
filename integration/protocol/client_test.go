package protocol

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tableroute/tableroute/integration/internal/harness"
)

const (
	// rawUser has no password, so that rawClient needs no authentication plugin.
	rawUser  = "raw"
	rawFrame = 1<<24 - 1
	rawBasic = mysql.CLIENT_PROTOCOL_41 | mysql.CLIENT_SECURE_CONNECTION | mysql.CLIENT_PLUGIN_AUTH | mysql.CLIENT_TRANSACTIONS |
		mysql.CLIENT_LONG_FLAG | mysql.CLIENT_LOCAL_FILES | mysql.CLIENT_MULTI_STATEMENTS | mysql.CLIENT_MULTI_RESULTS | mysql.CLIENT_PS_MULTI_RESULTS
)

func createRawUser(t *testing.T, server *harness.Server) {
	t.Helper()
	server.Exec(t, "CREATE USER "+rawUser, "GRANT ALL ON *.* TO "+rawUser)
}

// rawClient speaks packets and shares no code with the proxy. It checks every sequence number.
type rawClient struct {
	t            *testing.T
	conn         net.Conn
	reader       *bufio.Reader
	sequence     byte
	greeting     []byte
	capabilities uint32
	packer       *rawPacker // nil without compression
}

// rawGreeted connects and reads the server's first packet.
func rawGreeted(t *testing.T, addr string) *rawClient {
	t.Helper()
	conn, err := net.Dial("tcp", addr)
	harness.Check(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	harness.Check(t, conn.SetDeadline(time.Now().Add(harness.Patience)))
	c := &rawClient{t: t, conn: conn, reader: bufio.NewReader(conn)}
	c.greeting = c.read()
	return c
}

// rawConnect logs in with those of the capabilities that the server offers.
func rawConnect(t *testing.T, addr string, capabilities uint32) *rawClient {
	t.Helper()
	c := rawGreeted(t, addr)
	fields := c.afterVersion()
	c.sendLogin(capabilities & (uint32(binary.LittleEndian.Uint16(fields[13:])) | uint32(binary.LittleEndian.Uint16(fields[18:]))<<16))
	c.wantOK(c.verdict())
	c.startCompression()
	return c
}

func (c *rawClient) sendLogin(capabilities uint32) {
	c.capabilities = capabilities
	login := rawJoin(rawInt(capabilities, 4), rawInt(1<<30, 4), "\x2d", string(make([]byte, 23)),
		rawUser+"\x00\x00mysql_native_password\x00")
	if c.has(mysql.CLIENT_ZSTD_COMPRESSION_ALGORITHM) {
		login = append(login, 1) // the level
	}
	c.write(login)
}

func (c *rawClient) afterVersion() []byte {
	_, fields, _ := bytes.Cut(c.greeting, []byte{0})
	return fields
}

func (c *rawClient) connectionID() uint32 { return binary.LittleEndian.Uint32(c.afterVersion()) }

func (c *rawClient) has(capability uint32) bool { return c.capabilities&capability != 0 }

// verdict answers every challenge with no password.
func (c *rawClient) verdict() []byte {
	for {
		if reply := c.read(); reply[0] != mysql.EOF_HEADER {
			return reply
		}
		c.write(nil)
	}
}

func (c *rawClient) wantOK(reply []byte) {
	c.t.Helper()
	if reply[0] != mysql.OK_HEADER {
		c.t.Fatalf("got %q, want an OK", reply)
	}
}

func (c *rawClient) read() []byte {
	c.t.Helper()
	var payload []byte
	for {
		var header [4]byte
		_, err := io.ReadFull(c.reader, header[:])
		harness.Check(c.t, err)
		if header[3] != c.sequence && c.packer == nil {
			c.t.Fatalf("got sequence number %d, want %d", header[3], c.sequence)
		}
		c.sequence++
		length := int(binary.LittleEndian.Uint32(header[:]) & rawFrame)
		payload = slices.Grow(payload, length)[:len(payload)+length]
		_, err = io.ReadFull(c.reader, payload[len(payload)-length:])
		harness.Check(c.t, err)
		if length < rawFrame {
			return payload
		}
	}
}

func (c *rawClient) write(payload []byte) {
	c.t.Helper()
	for {
		length := min(len(payload), rawFrame)
		frame := net.Buffers{[]byte(rawHeader(length, c.sequence)), payload[:length]}
		if c.packer != nil {
			frame = c.packer.pack(bytes.Join(frame, nil))
		}
		_, err := frame.WriteTo(c.conn)
		harness.Check(c.t, err)
		c.sequence++
		if payload = payload[length:]; length < rawFrame {
			return
		}
	}
}

// writeBytes sends bytes with no framing.
func (c *rawClient) writeBytes(text string) {
	c.t.Helper()
	_, err := io.WriteString(c.conn, text)
	harness.Check(c.t, err)
}

// start sends a command and does not wait.
func (c *rawClient) start(command []byte) {
	c.t.Helper()
	c.sequence = 0
	if c.packer != nil {
		c.packer.sequence = 0
	}
	c.write(command)
}

// exchange returns every packet of a command's reply without knowing its shape:
// the reply is whatever comes before that of a COM_STATISTICS sent right behind it.
func (c *rawClient) exchange(command []byte) [][]byte {
	c.t.Helper()
	harness.Check(c.t, c.conn.SetDeadline(time.Now().Add(harness.Patience)))
	c.start(command)
	return c.collect()
}

func (c *rawClient) collect() (reply [][]byte) {
	c.t.Helper()
	resume := c.sequence
	c.start([]byte{mysql.COM_STATISTICS})
	for c.sequence = resume; ; reply = append(reply, c.read()) {
		if header, err := c.reader.Peek(5); err == nil && header[3] == 1 && header[4] == 'U' && header[0] > 100 {
			c.sequence = 1
			c.read()
			return reply
		}
	}
}

func (c *rawClient) queryCommand(sql string) []byte {
	if c.has(mysql.CLIENT_QUERY_ATTRIBUTES) {
		return rawJoin("\x03\x00\x01", sql)
	}
	return rawJoin("\x03", sql)
}

func (c *rawClient) query(sql string) [][]byte {
	c.t.Helper()
	return c.exchange(c.queryCommand(sql))
}

// exec runs statements that must each be answered by OK.
func (c *rawClient) exec(statements ...string) {
	c.t.Helper()
	for _, sql := range statements {
		c.start(c.queryCommand(sql))
		c.wantOK(c.read())
	}
}

// prepare returns the id of a new statement, encoded.
func (c *rawClient) prepare(sql string) string {
	c.t.Helper()
	reply := c.exchange(rawJoin("\x16", sql))
	c.wantOK(reply[0])
	return string(reply[0][1:5])
}

// executeCommand binds strings. An empty value is one that was sent as long data.
func (c *rawClient) executeCommand(id string, flags byte, withTypes bool, values ...string) []byte {
	command := rawJoin("\x17", id, string([]byte{flags}), rawInt(1, 4))
	if len(values) == 0 {
		return command
	}
	kind := "\xfe\x00"
	if c.has(mysql.CLIENT_QUERY_ATTRIBUTES) {
		command, kind = append(command, byte(len(values))), kind+"\x00"
	}
	command = append(command, make([]byte, (len(values)+7)/8+1)...)
	if withTypes {
		command[len(command)-1] = 1
		command = append(command, bytes.Repeat([]byte(kind), len(values))...)
	}
	for _, value := range values {
		if value != "" {
			command = append(command, mysql.PutLengthEncodedString([]byte(value))...)
		}
	}
	return command
}

// awaitClose returns what the peer says before it hangs up.
func (c *rawClient) awaitClose() string {
	c.t.Helper()
	last, err := io.ReadAll(c.reader)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		c.t.Fatalf("the connection is still open")
	}
	return string(last)
}

func rawHeader(length int, sequence byte) string {
	return rawInt(uint32(length), 3) + string([]byte{sequence})
}

func rawInt(n uint32, size int) string {
	return string(binary.LittleEndian.AppendUint32(nil, n)[:size])
}

func rawJoin(parts ...string) (joined []byte) {
	for _, part := range parts {
		joined = append(joined, part...)
	}
	return joined
}
