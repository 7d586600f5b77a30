-- Tables and aliases named like non-reserved keywords.
CREATE DATABASE data; USE data;
CREATE TABLE value (value INT); CREATE TABLE event (id INT); CREATE TABLE tables (id INT); CREATE TABLE quick (id INT);
CREATE TABLE history (id INT); CREATE TABLE end (id INT); CREATE TABLE format (id INT); CREATE TABLE function_ (id INT);
CREATE TABLE temporary (id INT); CREATE TABLE local (id INT); CREATE TABLE view (id INT); CREATE TABLE data.select (id INT); CREATE TABLE `dual` (id INT);
INSERT `value` VALUE (1), (2); INSERT event VALUES (1); INSERT tables SET id = 1; INSERT history VALUES (1), (2); INSERT quick VALUES (1), (2);
INSERT end VALUES (1); INSERT data.select VALUES (1); INSERT `dual` VALUES (4);
SELECT value.value, full.id FROM value, event full;
SELECT end.id FROM end JOIN tables open ON open.id = end.id;
SELECT data.select.id, `dual`.id FROM data.select, `dual`;
DELETE FROM quick WHERE id = 1;
DELETE history FROM history WHERE id = 1;
DESC format;
TRUNCATE tables; LOCK TABLES local READ LOCAL, view end WRITE; UNLOCK TABLES;
ANALYZE TABLE view, local; RENAME TABLE view TO user; DROP TABLE temporary;
HANDLER value OPEN; HANDLER value READ FIRST WHERE value.value > 1; HANDLER value CLOSE;
HANDLER data.event OPEN AS e; HANDLER e READ FIRST; HANDLER e CLOSE;
