-- A reserved word is no name, though the routed name that it would get is.
CREATE TABLE `condition` (id INT);
DROP TABLE IF EXISTS condition;
SELECT * FROM condition;
CREATE DATABASE cursor;
CREATE TABLE rank (id INT);
CREATE TABLE offset (id INT);
INSERT INTO `condition` VALUES (1);
