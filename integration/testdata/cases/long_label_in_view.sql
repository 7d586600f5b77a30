-- A column of a derived table in a view, with a name too long for the view.
-- skip: mariadb (it makes a view that cannot be read)
CREATE TABLE t (a INT); INSERT INTO t VALUES (1);
CREATE VIEW nested_long AS SELECT * FROM (SELECT t.a, t.a + 1000000000 + 1000000000 + 1000000000 + 1000000000 + 1000000000 FROM t) d;
