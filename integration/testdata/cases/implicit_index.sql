-- The index of a key that had to be renamed has the name that it has on the source, and gives way as it does there.
CREATE DATABASE eu; CREATE DATABASE us;
CREATE TABLE eu.users (id INT PRIMARY KEY); CREATE TABLE us.users (id INT PRIMARY KEY);
CREATE TABLE eu.posts (uid INT, CONSTRAINT fk_author FOREIGN KEY (uid) REFERENCES eu.users (id));
CREATE TABLE us.posts (uid INT, CONSTRAINT fk_author FOREIGN KEY (uid) REFERENCES us.users (id));
ALTER TABLE us.posts DROP FOREIGN KEY fk_author;
ALTER TABLE us.posts ADD CONSTRAINT fk_owner FOREIGN KEY (uid) REFERENCES us.users (id) ON DELETE CASCADE;
ALTER TABLE us.posts DROP FOREIGN KEY fk_owner;
ALTER TABLE us.posts DROP INDEX fk_owner;
CREATE TABLE eu.tags (a INT, b INT, c INT, d INT UNIQUE,
  CONSTRAINT fk_a FOREIGN KEY (a) REFERENCES eu.users (id), CONSTRAINT fk_b FOREIGN KEY (b) REFERENCES eu.users (id),
  CONSTRAINT fk_c FOREIGN KEY (c) REFERENCES eu.users (id), CONSTRAINT fk_d FOREIGN KEY (d) REFERENCES eu.users (id));
CREATE TABLE us.tags (a INT, b INT, c INT, d INT UNIQUE, e INT,
  CONSTRAINT fk_a FOREIGN KEY (a) REFERENCES us.users (id), CONSTRAINT fk_b FOREIGN KEY (b) REFERENCES us.users (id),
  CONSTRAINT fk_d FOREIGN KEY (d) REFERENCES us.users (id), KEY by_b (b, a));
SHOW CREATE TABLE us.tags;
ALTER TABLE us.tags ADD CONSTRAINT fk_c FOREIGN KEY (c) REFERENCES us.users (id);
SELECT index_name, column_name, index_comment FROM information_schema.statistics
  WHERE table_schema = 'us' AND table_name = 'tags' ORDER BY 1, 2;
SELECT * FROM us.tags FORCE INDEX (fk_c);
ALTER TABLE us.tags ADD KEY wider (a, b);
CREATE INDEX by_c ON us.tags (c);
SHOW CREATE TABLE us.tags;
-- A key that keeps its name has an implicit index, which a renamed one takes over.
ALTER TABLE us.tags ADD CONSTRAINT fk_e FOREIGN KEY (e) REFERENCES us.users (id);
ALTER TABLE us.tags DROP FOREIGN KEY fk_e;
ALTER TABLE us.tags ADD CONSTRAINT fk_author FOREIGN KEY (e) REFERENCES us.users (id);
SHOW CREATE TABLE us.tags;
