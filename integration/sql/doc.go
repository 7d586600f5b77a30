// Package sql checks on real servers that a statement does the same through the proxy as it does directly.
//
// TestParity plays each script in integration/testdata/cases both ways. It compares errors, counts, column names and
// rows, and then the tables, keys and programs that are left. A script starts in an empty schema "test" with a fixed
// clock, may use DELIMITER, and must give the same answers every time.
//
// Each script runs on each server, as text and as prepared statements, under three sets of rules:
//
//	rename   a.b becomes r_a.b_x
//	fold     a.b becomes archive.a_b
//	partial  like fold, but only for the tables orders, item, a, t and t1
//
// A line such as "-- skip: fold mariadb prepared (the reason)" leaves variants out. The word "names" there leaves out
// the comparison of catalog answers, column origins and error texts. To run one variant:
//
//	go test ./integration/sql -run 'TestParity/qualifiers/mysql/text/rename'
package sql
