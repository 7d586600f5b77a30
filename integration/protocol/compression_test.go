package protocol

import (
	"bufio"
	"bytes"
	"compress/zlib"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"testing"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/klauspost/compress/zstd"

	"github.com/tableroute/tableroute/integration/internal/harness"
)

// rawPacker is rawClient's compression. It makes packets as large as the protocol allows, unlike the proxy.
type rawPacker struct {
	t        *testing.T
	source   io.Reader
	zstd     bool
	sequence byte // of the next packet to send
	expected byte // of the next packet of the reply
	unpacked bytes.Buffer
}

func (c *rawClient) startCompression() {
	if c.has(mysql.CLIENT_COMPRESS | mysql.CLIENT_ZSTD_COMPRESSION_ALGORITHM) {
		c.packer = &rawPacker{t: c.t, source: c.reader, zstd: !c.has(mysql.CLIENT_COMPRESS)}
		c.reader = bufio.NewReader(c.packer)
	}
}

func (p *rawPacker) pack(frames []byte) (packets net.Buffers) {
	for plain := range slices.Chunk(frames, rawFrame) {
		body, size := plain, 0
		if len(plain) >= 50 {
			body, size = p.compress(plain), len(plain)
		}
		packets = append(packets, rawJoin(rawHeader(len(body), p.sequence), rawInt(uint32(size), 3)), body)
		p.sequence++
	}
	if p.sequence > 1 || p.expected == 0 { // a command of one packet may be sent ahead of an earlier one's reply
		p.expected = p.sequence
	}
	return packets
}

func (p *rawPacker) compress(plain []byte) []byte {
	if p.zstd {
		return zstd.EncodeTo(nil, plain)
	}
	var out bytes.Buffer
	writer, _ := zlib.NewWriterLevel(&out, zlib.BestSpeed)
	_, _ = writer.Write(plain)
	harness.Check(p.t, writer.Close())
	return out.Bytes()
}

func (p *rawPacker) Read(into []byte) (int, error) {
	for p.unpacked.Len() == 0 {
		if err := p.unpackNext(); err != nil {
			return 0, err
		}
	}
	return p.unpacked.Read(into)
}

func (p *rawPacker) unpackNext() error {
	var header [8]byte
	if _, err := io.ReadFull(p.source, header[:7]); err != nil {
		return err
	}
	if header[3] != p.expected && header[3] != 1 {
		p.t.Errorf("got compressed packet number %d, want %d, or 1 for a new reply", header[3], p.expected)
	}
	p.sequence, p.expected = header[3]+1, header[3]+1
	body := make([]byte, binary.LittleEndian.Uint32(header[:])&rawFrame)
	if _, err := io.ReadFull(p.source, body); err != nil {
		return err
	}
	if size := int(binary.LittleEndian.Uint32(header[4:])); size > 0 {
		body = p.decompress(body)
		harness.Equal(p.t, len(body), size)
	}
	p.unpacked.Write(body)
	return nil
}

func (p *rawPacker) decompress(packed []byte) []byte {
	if p.zstd {
		plain, err := zstd.DecodeTo(nil, packed)
		harness.Check(p.t, err)
		return plain
	}
	reader, err := zlib.NewReader(bytes.NewReader(packed))
	harness.Check(p.t, err)
	plain, err := io.ReadAll(reader)
	harness.Check(p.t, err)
	return plain
}

func TestEachLegIsCompressedByItself(t *testing.T) {
	harness.EachFlavor(t, func(t *testing.T, flavor harness.Flavor) {
		server := harness.Shared(t, flavor)
		clients := map[string]string{"": "--batch", "zlib": "--compress"}
		if flavor != harness.MariaDB {
			clients["zstd"] = "--compression-algorithms=zstd"
		}
		file := harness.File(t, "rows", strings.Repeat("a row of some length, to fill several packets\n", 20_000))
		script := fmt.Sprintf(`CREATE DATABASE shop; CREATE TABLE shop.item (body TEXT);
			LOAD DATA LOCAL INFILE '%s' INTO TABLE shop.item; SELECT * FROM shop.item; DROP DATABASE shop;
			SHOW SESSION STATUS LIKE 'Compression%%'`, file)
		for _, setting := range []string{"client", "none", "zlib", "zstd"} {
			proxy := harness.Serve(t, server.Endpoint, "", "--route", protocolRoute, "--target-compression", setting)
			for algorithm, option := range clients {
				output := proxy.Client(t, "mysql", option, "--local-infile", "-Ne", script).Output()
				harness.Equal(t, strings.Count(output, "a row of some length"), 20_000)
				want := map[string]string{"client": algorithm, "zlib": "zlib", "zstd": "zstd"}[setting]
				harness.Equal(t, strings.Contains(output, "Compression\tON"), want != "")
				if want != "" && flavor != harness.MariaDB {
					harness.Contains(t, output, "Compression_algorithm\t"+want)
				}
			}
		}
	})
}

func TestAClientMayUseAnAlgorithmThatTheTargetLacks(t *testing.T) {
	server := harness.Shared(t, harness.MariaDB)
	createRawUser(t, server)
	proxy := harness.Serve(t, server.Endpoint, "")
	c := rawConnect(t, proxy.Addr, protocolStyles["zstd"])
	harness.Contains(t, string(bytes.Join(c.query("SELECT REPEAT('ab', 500)"), nil)), strings.Repeat("ab", 500))
	_, page := proxy.Get(t, "/connections")
	harness.Contains(t, page, `"client_compression": "zstd"`, `"target_compression": "zlib"`)
}

func TestThePacketLimitAppliesAfterUnpacking(t *testing.T) {
	scene := newFaultScene(t, "--max-packet-bytes", "1MiB")
	for _, style := range []string{"zlib", "zstd"} {
		c := rawConnect(t, scene.proxy.Addr, protocolStyles[style])
		c.exec("BEGIN", "INSERT INTO shop.item VALUES (1)", "DO '"+strings.Repeat("x", 1<<20-6)+"'")
		c.start(c.queryCommand("DO '" + strings.Repeat("x", 1<<20-5) + "'"))
		harness.Contains(t, c.awaitClose(), "ErrBadPacket: packet too large: the limit is 1048576")
		scene.wantRolledBack(t, c)

		c = rawConnect(t, scene.proxy.Addr, protocolStyles[style])
		c.writeBytes(rawHeader(9, 0) + rawInt(100, 3) + "not valid")
		harness.Contains(t, c.awaitClose(), "ErrBadPacket: malformed packet: cannot unpack it with "+style)
	}
}
