-- The SQL mode and charset follow the target, however they were set.
CREATE DATABASE sales; USE sales;
CREATE TABLE t (id INT, s VARCHAR(40)) CHARSET utf8mb4;
SET @@session.sql_mode = 4; INSERT INTO "t" VALUES (1, 'numeric ANSI_QUOTES');
SET sql_mode = CONCAT('AN', 'SI'); INSERT INTO "sales"."t" VALUES (2, 'combined');
SET sql_mode = 'no such mode'; INSERT INTO "t" VALUES (3, 'a failed SET');
PREPARE mode FROM 'SET sql_mode = ?'; SET @m = ''; EXECUTE mode USING @m; INSERT INTO t VALUES (4, "t");
CREATE PROCEDURE ansi() SET sql_mode = 'ANSI_QUOTES'; CALL ansi(); INSERT INTO t SELECT 5, "t.s" FROM t WHERE t.id = 1;
SET sql_mode = 'ALLOW_INVALID_DATES'; SELECT CAST('x' AS SIGNED); SET @@sql_mode = DEFAULT, @n = CAST('y' AS SIGNED); SELECT @@warning_count;
PREPARE quoted FROM 'INSERT INTO t VALUES (6, ''it''''s \\\\ "t"'')'; EXECUTE quoted;
PREPARE quoted FROM 'SELECT FROM'; EXECUTE quoted;
PREPARE ddl FROM 'CREATE TABLE later (id INT)'; EXECUTE ddl; EXECUTE ddl; DROP PREPARE ddl; EXECUTE ddl;
SET @none = NULL; PREPARE n FROM @none;
