package binlogevent

// Type is the type code in an event's header. Codes from 160 up are MariaDB's.
type Type uint8

// The types that the servers write today, named as in their manuals.
const (
	TypeQuery              Type = 2
	TypeStop               Type = 3
	TypeRotate             Type = 4
	TypeIntvar             Type = 5
	TypeAppendBlock        Type = 9
	TypeDeleteFile         Type = 11
	TypeRand               Type = 13
	TypeUserVar            Type = 14
	TypeFormatDescription  Type = 15
	TypeXID                Type = 16
	TypeBeginLoadQuery     Type = 17
	TypeExecuteLoadQuery   Type = 18
	TypeTableMap           Type = 19
	TypeWriteRowsV1        Type = 23
	TypeUpdateRowsV1       Type = 24
	TypeDeleteRowsV1       Type = 25
	TypeIncident           Type = 26
	TypeHeartbeat          Type = 27
	TypeIgnorable          Type = 28
	TypeRowsQuery          Type = 29
	TypeWriteRows          Type = 30
	TypeUpdateRows         Type = 31
	TypeDeleteRows         Type = 32
	TypeGTID               Type = 33
	TypeAnonymousGTID      Type = 34
	TypePreviousGTIDs      Type = 35
	TypeTransactionContext Type = 36
	TypeViewChange         Type = 37
	TypeXAPrepare          Type = 38
	TypePartialUpdateRows  Type = 39
	TypeTransactionPayload Type = 40
	TypeHeartbeatV2        Type = 41
	TypeTaggedGTID         Type = 42

	TypeAnnotateRows           Type = 160
	TypeBinlogCheckpoint       Type = 161
	TypeMariaDBGTID            Type = 162
	TypeGTIDList               Type = 163
	TypeStartEncryption        Type = 164
	TypeQueryCompressed        Type = 165
	TypeWriteRowsCompressedV1  Type = 166
	TypeUpdateRowsCompressedV1 Type = 167
	TypeDeleteRowsCompressedV1 Type = 168
	TypeWriteRowsCompressed    Type = 169
	TypeUpdateRowsCompressed   Type = 170
	TypeDeleteRowsCompressed   Type = 171
)

// Class groups the types that are handled alike.
type Class uint8

// The classes of event.
const (
	ClassUnknown    Class = iota
	ClassNameless         // names no table
	ClassFormat           // see [Event.Format]
	ClassRotate           // see [Event.Rotate]
	ClassHeartbeat        // see [Event.Heartbeat]
	ClassGTID             // starts a transaction; see [Event.GTID]
	ClassContext          // a value that the next query uses
	ClassQuery            // see [Event.Query]
	ClassAnnotation       // see [Event.Annotation]
	ClassTableMap         // see [Event.TableMap]
	ClassRows             // see [Event.Rows]
	ClassPayload          // see [Repacker]
)

// Class returns the class of the type.
func (t Type) Class() Class {
	switch t {
	case TypeXID, TypeXAPrepare, TypeStop, TypeAppendBlock, TypeDeleteFile, TypeBeginLoadQuery,
		TypeIncident, TypeIgnorable, TypePreviousGTIDs, TypeTransactionContext, TypeViewChange,
		TypeBinlogCheckpoint, TypeGTIDList, TypeStartEncryption:
		return ClassNameless
	case TypeFormatDescription:
		return ClassFormat
	case TypeRotate:
		return ClassRotate
	case TypeHeartbeat, TypeHeartbeatV2:
		return ClassHeartbeat
	case TypeGTID, TypeAnonymousGTID, TypeTaggedGTID, TypeMariaDBGTID:
		return ClassGTID
	case TypeIntvar, TypeRand, TypeUserVar:
		return ClassContext
	case TypeQuery, TypeQueryCompressed, TypeExecuteLoadQuery:
		return ClassQuery
	case TypeRowsQuery, TypeAnnotateRows:
		return ClassAnnotation
	case TypeTableMap:
		return ClassTableMap
	case TypeTransactionPayload:
		return ClassPayload
	}
	if _, ok := t.operation(); ok {
		return ClassRows
	}
	return ClassUnknown
}

func (t Type) operation() (Operation, bool) {
	switch t {
	case TypeWriteRowsV1, TypeWriteRows, TypeWriteRowsCompressedV1, TypeWriteRowsCompressed:
		return Insert, true
	case TypeUpdateRowsV1, TypeUpdateRows, TypePartialUpdateRows, TypeUpdateRowsCompressedV1, TypeUpdateRowsCompressed:
		return Update, true
	case TypeDeleteRowsV1, TypeDeleteRows, TypeDeleteRowsCompressedV1, TypeDeleteRowsCompressed:
		return Delete, true
	}
	return 0, false
}
