package lex

import "strings"

// Words is a set of keywords in upper case.
type Words map[string]bool

// NewWords makes a set from words separated by white space.
func NewWords(list string) Words {
	words := Words{}
	for word := range strings.FieldsSeq(list) {
		words[word] = true
	}
	return words
}

// A word is listed only where it is certain not to be a name: a word missing
// here is at worst looked up as a table, but one listed wrongly is never routed.
var (
	reservedEverywhere = NewWords(`
		ADD ALL ALTER ANALYZE AND AS ASC BEFORE BETWEEN BIGINT BINARY BLOB BOTH BY CALL CASCADE CASE CHANGE
		CHAR CHARACTER CHECK COLLATE COLUMN CONSTRAINT CONVERT CREATE CROSS CURRENT_DATE CURRENT_TIME
		CURRENT_TIMESTAMP CURRENT_USER DECIMAL DEFAULT DELAYED DELETE DESC DESCRIBE DISTINCT DISTINCTROW DIV
		DOUBLE DROP ELSE ELSEIF EXISTS EXPLAIN FALSE FETCH FLOAT FOR FORCE FOREIGN FROM FULLTEXT GRANT GROUP
		HAVING HIGH_PRIORITY IF IGNORE IN INDEX INFILE INNER INSERT INT INTEGER INTERVAL INTO IS JOIN KEY KEYS
		KILL LEADING LEFT LIKE LIMIT LINES LOAD LOCALTIME LOCALTIMESTAMP LOCK LOW_PRIORITY MATCH MAXVALUE MOD
		NATURAL NOT NULL ON OPTIMIZE OR ORDER OUTER OUTFILE PARTITION PRIMARY PROCEDURE RANGE READ
		REFERENCES REGEXP RENAME REPEAT REPLACE RESTRICT REVOKE RIGHT RLIKE SELECT SET SHOW SMALLINT SPATIAL
		SQL STRAIGHT_JOIN TABLE THEN TINYINT TO TRAILING TRIGGER TRUE UNION UNIQUE UNLOCK UNSIGNED UPDATE
		USAGE USE USING UTC_DATE UTC_TIME UTC_TIMESTAMP VALUES VARBINARY VARCHAR WHEN WHERE WHILE WITH WRITE XOR`)
	reservedInMySQL8  = NewWords(`EXCEPT LATERAL OF OPTION OVER RECURSIVE WINDOW`)
	reservedInMariaDB = NewWords(`EXCEPT INTERSECT OVER RECURSIVE RETURNING`)
)

// Reserved reports whether a token is a keyword that cannot be a bare name.
func (d *Dialect) Reserved(t Token) bool {
	switch {
	case t.Kind != Word:
		return false
	case reservedEverywhere[t.Text]:
		return true
	case d.Flavor == MariaDB:
		return reservedInMariaDB[t.Text]
	}
	return d.Version >= 80000 && reservedInMySQL8[t.Text]
}
