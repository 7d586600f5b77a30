-- mysql.binlog (MySQL 8.4, GTIDs on) and mariadb.binlog (MariaDB 10.11) are what a
-- new server logs for this script, with "1\n2\n" in /tmp/numbers.txt.
CREATE DATABASE sales;
USE sales;
CREATE TABLE orders (id INT AUTO_INCREMENT PRIMARY KEY, note TEXT);
CREATE TABLE audit (id INT);
CREATE TRIGGER noted AFTER INSERT ON orders FOR EACH ROW INSERT INTO audit VALUES (NEW.id);
/*!80000 SET binlog_rows_query_log_events = ON */;
INSERT INTO orders (note) VALUES ('a');
UPDATE orders SET note = 'b';
DELETE FROM orders;
CREATE TABLE copied AS SELECT * FROM audit;
XA START 'x'; INSERT INTO audit VALUES (5); XA END 'x'; XA PREPARE 'x'; XA COMMIT 'x';
SET binlog_format = STATEMENT, @a = 5;
INSERT INTO orders (note) VALUES (CONCAT(@a, RAND()));
LOAD DATA INFILE '/tmp/numbers.txt' INTO TABLE audit;
SET binlog_format = ROW;
/*!80000 SET binlog_transaction_compression = ON */;
/*M! SET GLOBAL log_bin_compress = ON, GLOBAL log_bin_compress_min_len = 10 */;
INSERT INTO orders (note) VALUES (REPEAT('c', 1000));
/*!80300 SET gtid_next = 'aaaaaaaa-00ff-7f80-aaaa-aaaaaaaaaaaa:tag:70000' */;
ALTER TABLE orders ADD paid INT;
/*!80300 SET gtid_next = AUTOMATIC */;
DROP TABLE copied;
FLUSH BINARY LOGS;
