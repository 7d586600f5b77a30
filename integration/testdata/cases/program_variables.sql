-- MariaDB's variables and cursors hide tables of the same name, but only inside their blocks.
-- skip: mysql (MariaDB's own syntax)
CREATE DATABASE sales; USE sales;
CREATE TABLE orders (id INT PRIMARY KEY, n INT); CREATE TABLE item (id INT); INSERT INTO orders VALUES (1, 1), (2, 2);
DELIMITER //
BEGIN NOT ATOMIC
  BEGIN DECLARE orders CURSOR FOR SELECT 1 AS one; BEGIN DECLARE r ROW TYPE OF orders; SET r.one = 1; END; END;
  BEGIN DECLARE r ROW TYPE OF orders; SET r.n = 1; END;
END//
BEGIN NOT ATOMIC
  BEGIN
    DECLARE other, Orders ROW(id INT); SET orders.id = 5;
    INSERT INTO item SELECT orders.id + sales.orders.id FROM orders;
    UPDATE orders SET orders.n = orders.id WHERE id = 1;
    INSERT INTO orders (orders.id) VALUES (orders.id);
    INSERT INTO orders SET orders.id = orders.id ON DUPLICATE KEY UPDATE orders.n = orders.id + 1;
    BEGIN DECLARE orders INT; INSERT INTO item SELECT orders.n FROM orders; END;
  END;
  INSERT INTO item SELECT orders.id FROM orders;
END//
FOR orders IN (SELECT orders.id + 10 AS id FROM orders) DO INSERT INTO item SELECT orders.id FROM orders; END FOR//
FOR orders IN 1..2 DO INSERT INTO item SELECT orders.id FROM orders; END FOR//
CREATE PROCEDURE fill(IN skipped INT, IN orders ROW(id INT)) INSERT INTO item SELECT orders.id FROM orders OFFSET skipped ROWS//
BEGIN NOT ATOMIC DECLARE orders ROW TYPE OF item; SET orders.id = 40; CALL fill(1, orders); INSERT INTO item SELECT orders.id FROM orders; END//
DELIMITER ;
SELECT * FROM item ORDER BY id;
CREATE SEQUENCE s; CREATE TABLE t (a INT DEFAULT NEXTVAL(s), b INT DEFAULT (1 + NEXTVAL(s)), c INT DEFAULT IF(1, NEXTVAL(s), 0), KEY nextval (a));
ALTER TABLE t ALTER a SET DEFAULT LASTVAL(s); INSERT INTO t VALUES (); SELECT * FROM t; DROP TABLE t;
