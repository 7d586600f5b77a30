-- The tables that MariaDB's Sequence engine makes up from their names.
-- skip: mysql (there they are tables like any other)
CREATE DATABASE sales; CREATE DATABASE crm; USE sales;
SELECT seq FROM seq_1_to_3; SELECT seq_0_to_9_step_3.seq FROM crm.seq_0_to_9_step_3;
SELECT a.seq * b.seq FROM seq_1_to_2 a, crm.seq_1_to_2 b ORDER BY 1;
SELECT sales.seq_1_to_2.seq + 1 FROM seq_1_to_2;
CREATE TABLE t AS SELECT seq FROM seq_1_to_3; INSERT INTO t SELECT seq FROM seq_4_to_5;
UPDATE t JOIN seq_1_to_2 s ON s.seq = t.seq SET t.seq = 0;
CREATE TABLE orders (n INT); INSERT INTO orders VALUES (1); UPDATE orders JOIN seq_1_to_2 ON seq = n SET n = 7;
SELECT * FROM SEQ_1_TO_3;
CREATE TEMPORARY TABLE seq_1_to_3 (a INT); INSERT INTO seq_1_to_3 VALUES (9); SELECT * FROM seq_1_to_3; DROP TABLE seq_1_to_3; SELECT * FROM seq_1_to_3;
