-- Two schemas with the same table, key and trigger names, for the tests that fold them into one.
CREATE DATABASE crm CHARACTER SET utf8mb4 COLLATE utf8mb4_bin;
CREATE DATABASE sales CHARACTER SET utf8mb4 COLLATE utf8mb4_bin;
USE crm;
CREATE TABLE customers (id INT PRIMARY KEY, name VARCHAR(40) NOT NULL);
CREATE TABLE orders (id INT PRIMARY KEY, customer INT, note VARCHAR(40), CONSTRAINT buyer FOREIGN KEY (customer) REFERENCES customers (id));
INSERT INTO customers VALUES (1, 'archive.crm_customers'), (2, 'Zoë'), (3, 'it''s');
INSERT INTO orders VALUES (100, 1, 'crm only');
CREATE TRIGGER tidy BEFORE DELETE ON customers FOR EACH ROW DELETE FROM orders WHERE orders.customer = OLD.id;
CREATE FUNCTION spent(who INT) RETURNS INT READS SQL DATA RETURN (SELECT COUNT(*) FROM sales.orders WHERE customer = who);
USE sales;
CREATE TABLE orders (
  id INT PRIMARY KEY, customer INT, note VARCHAR(40),
  CONSTRAINT buyer FOREIGN KEY (customer) REFERENCES crm.customers (id), CONSTRAINT positive CHECK (id > 0), CHECK (id < 10000)
);
CREATE TABLE order_items (order_id INT, line INT, amount DECIMAL(9,2), PRIMARY KEY (order_id, line), FOREIGN KEY (order_id) REFERENCES orders (id));
CREATE TABLE history (id INT PRIMARY KEY, customer INT, note VARCHAR(40));
CREATE TABLE notes (id INT PRIMARY KEY, customer INT, note VARCHAR(40));
INSERT INTO orders VALUES (1, 1, '`archive`.`sales_orders`'), (2, 2, NULL), (3, 3, 'sales.orders');
INSERT INTO order_items VALUES (1, 1, 9.99), (1, 2, 0.01), (3, 1, 100);
INSERT INTO notes SELECT * FROM orders;
CREATE VIEW buyers AS SELECT orders.id, customers.name FROM orders JOIN crm.customers ON customers.id = orders.customer;
CREATE VIEW doubled AS SELECT orders.id * 2 FROM orders;
CREATE TRIGGER tidy AFTER DELETE ON order_items FOR EACH ROW UPDATE orders SET note = 'changed' WHERE id = OLD.order_id;
CREATE PROCEDURE report() SELECT COUNT(*) FROM orders, crm.orders AS other;
CREATE EVENT nightly ON SCHEDULE EVERY 1 DAY STARTS '2037-01-01' DO DELETE FROM history;
