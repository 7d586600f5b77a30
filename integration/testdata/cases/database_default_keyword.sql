-- In MariaDB, DEFAULT stands for the server's charset, or for the default collation of the schema's.
-- skip: mysql (it has no such syntax)
CREATE DATABASE sales CHARACTER SET DEFAULT;
CREATE TABLE sales.a (v CHAR(1));
ALTER DATABASE sales COLLATE latin1_bin;
CREATE TABLE sales.b (v CHAR(1));
ALTER DATABASE sales COLLATE DEFAULT;
CREATE TABLE sales.c (v CHAR(1));
ALTER DATABASE sales CHARACTER SET DEFAULT;
CREATE TABLE sales.d (v CHAR(1));
SELECT COLLATION(MAX(a.v)), COLLATION(MAX(b.v)), COLLATION(MAX(c.v)), COLLATION(MAX(d.v)) FROM sales.a, sales.b, sales.c, sales.d;
