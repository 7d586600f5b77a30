package record

import (
	"encoding/binary"

	"github.com/tableroute/tableroute/internal/profile"
	"github.com/tableroute/tableroute/routing"
)

// An entry is its fields in order. Numbers are varints, and lists and strings start with their length.
// A unit's requests run to the end of its entry, so that each can be encoded as soon as it is answered.

// Append encodes an entry.
func (e Entry) Append(b []byte) []byte {
	b = appendNumbers(b, uint64(e.Kind), uint64(e.At))
	u := e.Unit
	if u == nil {
		return b
	}
	who := u.Client
	b = appendNumbers(b,
		uint64(who.Opened), uint64(who.Server), uint64(who.ID), uint64(who.Collation), uint64(who.Capabilities),
		u.Rules, uint64(u.Began), uint64(u.Wrote), uint64(u.Ended),
		uint64(u.Ending), bit(u.Aborted), bit(u.SelfCommitted), bit(u.HangUp))
	for i := range u.Requests {
		b = u.Requests[i].append(b)
	}
	return b
}

func (r *Request) append(b []byte) []byte {
	b = appendNumbers(b, uint64(r.Skipped))
	if r.Skipped != NotSkipped {
		return b
	}
	b = appendText(appendStatement(b, r.Statement), r.Command)
	b = appendTexts(appendTexts(b, r.LongData), r.Upload)
	o := &r.Outcome
	b = appendNumbers(b, uint64(r.Prepared.ID), uint64(r.Prepared.Parameters), uint64(r.Flags), uint64(r.Sent),
		uint64(o.Error), uint64(o.Warnings), o.AffectedRows, o.InsertID, uint64(o.Elapsed), bit(o.HasDigest))
	if !o.HasDigest {
		return b
	}
	b = appendNumbers(b, o.Digest.Rows, o.Digest.Sum, uint64(len(o.Digest.Columns)))
	for _, column := range o.Digest.Columns {
		b = appendNumbers(b, uint64(column.Sum), uint64(column.Order))
	}
	return b
}

// appendStatement starts with the length of the rest, by which a decoder knows a statement that it has seen.
func appendStatement(b []byte, s *profile.Statement) []byte {
	b = binary.LittleEndian.AppendUint32(b, 0)
	if s == nil {
		return b
	}
	start := len(b)
	b = appendText(appendText(b, s.Verb), s.Shape)
	b = appendNumbers(b, uint64(s.Traits), uint64(len(s.Writes)))
	for _, name := range s.Writes {
		b = appendName(b, name)
	}
	b = appendNumbers(b, uint64(len(s.Uses)))
	for _, use := range s.Uses {
		b = appendName(appendNumbers(b, uint64(use.Kind), uint64(use.Access)), use.Source)
	}
	b = appendTexts(appendNumbers(b, bit(s.Columns != nil)), s.Columns)
	binary.LittleEndian.PutUint32(b[start-4:], uint32(len(b)-start))
	return b
}

func appendName(b []byte, name routing.Name) []byte {
	return appendText(appendText(b, name.Schema), name.Table)
}

func appendNumbers(b []byte, numbers ...uint64) []byte {
	for _, n := range numbers {
		b = binary.AppendUvarint(b, n)
	}
	return b
}

func appendText[T string | []byte](b []byte, text T) []byte {
	return append(binary.AppendUvarint(b, uint64(len(text))), text...)
}

func appendTexts[T string | []byte](b []byte, texts []T) []byte {
	b = binary.AppendUvarint(b, uint64(len(texts)))
	for _, text := range texts {
		b = appendText(b, text)
	}
	return b
}

func bit(set bool) uint64 {
	if set {
		return 1
	}
	return 0
}
