-- Under LOCK TABLES a table is known by its alias, which must come out the same in every statement.
CREATE DATABASE sales; CREATE DATABASE crm; USE sales;
CREATE TABLE orders (id INT); CREATE TABLE crm.orders (id INT); CREATE TABLE item (id INT);
LOCK TABLES orders AS orders WRITE;
INSERT INTO orders VALUES (1); UPDATE orders orders SET orders.id = 2; DELETE orders FROM orders AS orders WHERE orders.id = 3;
SELECT orders.id + 1 FROM orders AS orders;
LOCK TABLES orders READ, crm.orders READ;
SELECT orders.id FROM orders AS orders;
UNLOCK TABLES;
SELECT (SELECT MAX(orders.id) FROM crm.orders AS orders), orders.* FROM orders AS orders;
SELECT sales.orders.id, crm.orders.id FROM orders AS orders LEFT JOIN crm.orders AS orders ON TRUE;
SELECT orders.id, sales_orders.id, orders_x.id FROM orders AS orders, item AS sales_orders, item AS orders_x;
CREATE VIEW v AS SELECT orders.id FROM orders AS orders; SELECT * FROM v AS v; SHOW CREATE VIEW v;
SELECT orders.nothing FROM orders AS orders;
