-- OLD and NEW beside tables of those names, and a sibling trigger named by a string.
CREATE DATABASE sales; CREATE DATABASE crm;
CREATE TABLE crm.t (id INT); CREATE TRIGGER crm.first BEFORE DELETE ON crm.t FOR EACH ROW SET @x = 0;
USE sales;
CREATE TABLE t (id INT); CREATE TABLE old (id INT); CREATE TABLE item (id INT); INSERT INTO t VALUES (1); INSERT INTO old VALUES (7);
CREATE TRIGGER first BEFORE DELETE ON t FOR EACH ROW INSERT INTO item SELECT old.* FROM old WHERE old.id = 1;
CREATE TRIGGER second BEFORE DELETE ON t FOR EACH ROW FOLLOWS 'first' UPDATE old SET id = old.id + 1;
DELETE FROM t; SELECT * FROM item; SELECT * FROM old;
