-- Qualifiers that fit several tables, where the server takes the one that has the column.
CREATE DATABASE sales; CREATE DATABASE crm; USE sales;
CREATE TABLE orders (id INT, total INT); CREATE TABLE crm.orders (id INT, note VARCHAR(9));
CREATE TABLE item (id INT, qty INT); CREATE TABLE crm.item (id INT, kind INT);
INSERT INTO orders VALUES (1, 10), (2, 20); INSERT INTO crm.orders VALUES (1, 'first');
INSERT INTO item VALUES (1, 5); INSERT INTO crm.item VALUES (2, 7);
SELECT orders.total, orders.note FROM sales.orders JOIN crm.orders ON sales.orders.id = crm.orders.id;
SELECT orders.missing FROM sales.orders, crm.orders;
SELECT (SELECT CONCAT(orders.note, orders.total, orders.id) FROM crm.orders) AS s FROM orders;
SELECT id FROM orders WHERE EXISTS (SELECT 1 FROM item orders WHERE orders.total = 2 * orders.qty);
SELECT x.qty, x.kind, crm.x.id, sales.x.id AS other FROM item x, crm.item x;
SELECT orders.total, orders.kind FROM crm.item orders, orders;
UPDATE sales.orders, crm.orders SET orders.note = orders.total WHERE sales.orders.id = crm.orders.id;
INSERT INTO crm.orders SELECT id, 'x' FROM orders ON DUPLICATE KEY UPDATE note = orders.total;
CREATE VIEW joined AS SELECT orders.total, orders.note FROM sales.orders, crm.orders;
