-- Parenthesised defaults keep their parentheses; TEXT and JSON columns are refused without them.
CREATE DATABASE sales;
USE sales;
CREATE TABLE t (id INT PRIMARY KEY, memo TEXT DEFAULT ('none'), n INT DEFAULT (2 * 3), u CHAR(36) DEFAULT (REPEAT('u', 36)));
ALTER TABLE t ADD COLUMN doc JSON DEFAULT ('[]');
INSERT INTO t (id) VALUES (1);
SELECT id, memo, n, LENGTH(u) AS u_len, doc FROM t;
