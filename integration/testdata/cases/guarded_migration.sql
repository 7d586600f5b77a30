-- Migrations that are guarded by information_schema inside a program find the names that they look for.
DELIMITER //
CREATE PROCEDURE upgrade_7() BEGIN
  IF EXISTS (SELECT 1 FROM information_schema.columns WHERE table_schema = DATABASE() AND table_name = 'item' AND column_name = 'legacy')
  THEN ALTER TABLE item DROP COLUMN legacy; END IF;
END//
DELIMITER ;
CALL upgrade_7();
SELECT * FROM item;
DELIMITER //
CREATE PROCEDURE add_column(IN db VARCHAR(64), IN tbl VARCHAR(64), IN col VARCHAR(64)) BEGIN
  DECLARE n INT;
  SELECT COUNT(*) INTO n FROM information_schema.COLUMNS c WHERE c.TABLE_SCHEMA = db AND tbl = c.TABLE_NAME AND COLUMN_NAME = col;
  SELECT n;
  SELECT COUNT(*) AS joined FROM information_schema.columns JOIN information_schema.tables USING (table_schema, table_name)
    WHERE table_schema = db AND table_name = tbl;
END//
CREATE FUNCTION has_table(table_name TEXT) RETURNS INT READS SQL DATA
  RETURN (SELECT COUNT(*) FROM information_schema.tables t WHERE (t.table_schema = DATABASE() AND t.table_name = table_name))//
CREATE PROCEDURE look(IN fk TEXT CHARSET utf8mb4, IN db TEXT) BEGIN
  SELECT COUNT(*) AS keys_found FROM information_schema.table_constraints
    WHERE constraint_schema = DATABASE() AND table_name = 'orders' AND constraint_name = fk;
  SELECT COUNT(*) AS parents FROM information_schema.key_column_usage
    WHERE table_schema = IFNULL(db, DATABASE()) AND table_name = 'orders' AND referenced_table_name = 'item';
  SELECT COUNT(*) AS routines FROM information_schema.routines WHERE routine_schema = db AND routine_name = 'look';
  SELECT COUNT(*) AS own FROM information_schema.schemata WHERE schema_name = DATABASE();
  SELECT COUNT(*) AS indexes FROM information_schema.statistics s
    JOIN information_schema.tables t ON t.table_schema = s.table_schema AND t.table_name = s.table_name
    WHERE s.table_schema = DATABASE() AND s.table_name = 'item';
END//
DELIMITER ;
CREATE TABLE orders (a INT, b INT, FOREIGN KEY (a) REFERENCES item (id), CONSTRAINT fk_b FOREIGN KEY (b) REFERENCES item (id));
CREATE TABLE other (id INT);
CALL add_column(DATABASE(), 'item', 'id');
CALL add_column(DATABASE(), 'other', 'id');
CALL add_column(DATABASE(), 'item', 'legacy');
CALL add_column('mysql', 'user', 'Host');
SELECT has_table('item'), has_table('other'), has_table('missing'), has_table(NULL);
CALL look('fk_b', DATABASE());
CALL look('orders_ibfk_1', NULL);
CALL look('missing', 'mysql');
SHOW CREATE PROCEDURE look;
