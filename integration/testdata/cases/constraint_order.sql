-- SHOW CREATE TABLE lists foreign keys in the order of the server, also where names differ at an underscore.
CREATE TABLE p (id INT PRIMARY KEY);
CREATE TABLE member (a INT, b INT, CONSTRAINT team_fk FOREIGN KEY (a) REFERENCES p (id), CONSTRAINT teamlead_fk FOREIGN KEY (b) REFERENCES p (id));
SHOW CREATE TABLE member;
