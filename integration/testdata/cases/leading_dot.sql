-- MariaDB's .table and .table.column, which stand for the same without the dot.
-- skip: mysql (MariaDB's own syntax)
CREATE DATABASE sales; USE sales;
CREATE TABLE .orders (id INT PRIMARY KEY, n INT); CREATE TABLE .select LIKE .orders; CREATE TABLE . item (id INT);
INSERT INTO .orders VALUES (1, 1), (2, 2); INSERT .select SELECT * FROM .`orders`;
SELECT .orders.id, .orders.id + 1, 1 + .orders.n n FROM .orders JOIN /* gap */ . /* gap */ item ON .orders.id = item.id;
SELECT .orders.id FROM .orders ORDER BY .orders.id;
WITH orders AS (SELECT 77) SELECT * FROM .orders;
UPDATE .orders SET .orders.n = 5 WHERE .orders.id = 1; DELETE FROM .orders WHERE id = 2;
CREATE VIEW .v AS SELECT * FROM .orders; SELECT * FROM v;
DESCRIBE .orders; SHOW COLUMNS FROM .orders; FLUSH TABLES .orders; LOCK TABLES .orders READ; UNLOCK TABLES;
RENAME TABLE .item TO .t; TRUNCATE .select; DROP TABLE .t;
