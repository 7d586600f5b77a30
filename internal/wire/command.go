package wire

import "github.com/go-mysql-org/go-mysql/mysql"

// ParseFieldList splits a COM_FIELD_LIST into its table and its pattern of column names.
func ParseFieldList(payload []byte) (table, wildcard []byte, err error) {
	c := cursor{rest: payload}
	c.expect(mysql.COM_FIELD_LIST)
	table, wildcard = c.lastString(), c.takeRest()
	return table, wildcard, c.err("COM_FIELD_LIST")
}

// ParseSetOption returns whether a COM_SET_OPTION turns multi-statements on.
func ParseSetOption(payload []byte) (multiStatements bool, err error) {
	c := cursor{rest: payload}
	c.expect(mysql.COM_SET_OPTION)
	multiStatements = c.uint16() == mysql.MYSQL_OPTION_MULTI_STATEMENTS_ON
	return multiStatements, c.err("COM_SET_OPTION")
}
