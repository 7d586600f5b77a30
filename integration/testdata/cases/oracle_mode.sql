-- Stored programs in MariaDB's sql_mode ORACLE.
-- skip: mysql (MariaDB's own syntax)
CREATE DATABASE sales; CREATE DATABASE crm; USE sales;
CREATE TABLE t (id INT PRIMARY KEY, v INT); CREATE TABLE crm.log (what VARCHAR(20)); CREATE SEQUENCE s;
SET sql_mode = ORACLE; SELECT s.nextval;
DELIMITER //
CREATE PROCEDURE crm.note(what crm.log.what%TYPE) AS BEGIN INSERT INTO log VALUES (what); END note//
CREATE FUNCTION total RETURN INT IS n sales.t.v%TYPE := 0; BEGIN FOR r IN (SELECT t.v FROM t) LOOP n := n + r.v; END LOOP; RETURN n; END//
CREATE PROCEDURE fill AS
  r t%ROWTYPE;
  CURSOR c (low INT) IS SELECT * FROM t WHERE t.id > low;
  k c%ROWTYPE;
BEGIN
  <<again>> WHILE (SELECT COUNT(*) FROM t) < 3 LOOP INSERT INTO t VALUES (s.nextval, 1); EXIT again WHEN (SELECT MAX(id) FROM t) > 9; END LOOP;
  r.id := (SELECT MIN(id) FROM t);
  IF r.id = 0 THEN NULL; ELSIF EXISTS (SELECT 1 FROM t) THEN crm.note('elsif'); END IF;
  DECLARE n INT; BEGIN INSERT INTO t VALUES (r.id, 0); EXCEPTION WHEN DUP_VAL_ON_INDEX THEN crm.note('duplicate'); END;
END//
CREATE TRIGGER doubled BEFORE INSERT ON t FOR EACH ROW BEGIN :NEW.v := :NEW.v * 2; INSERT INTO crm.log VALUES (:NEW.id); END//
BEGIN fill; INSERT INTO t VALUES (20, total()); END//
DELIMITER ;
SELECT id FROM t MINUS SELECT 1 FROM crm.log;
SET sql_mode = DEFAULT;
