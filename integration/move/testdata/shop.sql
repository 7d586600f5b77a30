-- A rental shop with everything that names a table. It runs in any default schema.
CREATE TABLE store (id INT PRIMARY KEY, manager INT, CONSTRAINT positive CHECK (id > 0));
CREATE TABLE staff (id INT PRIMARY KEY, store INT, CONSTRAINT fk_staff_store FOREIGN KEY (store) REFERENCES store (id));
ALTER TABLE store ADD CONSTRAINT fk_store_staff FOREIGN KEY (manager) REFERENCES staff (id);
CREATE TABLE film (id INT AUTO_INCREMENT PRIMARY KEY, title VARCHAR(40), price DECIMAL(5, 2));
CREATE TABLE film_text (id INT PRIMARY KEY, title VARCHAR(60), FULLTEXT KEY (title));
CREATE TABLE rental (
  id INT AUTO_INCREMENT PRIMARY KEY, film INT, staff INT,
  FOREIGN KEY (film) REFERENCES film (id) ON DELETE CASCADE, FOREIGN KEY (staff) REFERENCES staff (id)
);

DELIMITER //
CREATE TRIGGER z_first AFTER INSERT ON film FOR EACH ROW INSERT INTO film_text VALUES (NEW.id, NEW.title)//
CREATE TRIGGER a_second AFTER INSERT ON film FOR EACH ROW
BEGIN
  -- It needs the row that the first one made.
  UPDATE film_text SET film_text.title = CONCAT(title, '!') WHERE id = NEW.id;
END//
CREATE DEFINER = owner FUNCTION rentals_of(wanted INT) RETURNS INT READS SQL DATA
  RETURN (SELECT COUNT(*) FROM rental WHERE rental.film = wanted)//
SET NAMES latin1, sql_mode = 'ANSI_QUOTES'//
CREATE PROCEDURE rent(wanted INT) COMMENT 'it''s rental'
BEGIN
  CREATE TEMPORARY TABLE chosen SELECT id FROM "film" WHERE id = wanted AND title <> 'é\\n';
  INSERT INTO rental (film) SELECT id FROM chosen;
  DROP TEMPORARY TABLE chosen;
END//
SET NAMES utf8mb4, sql_mode = DEFAULT, time_zone = '+02:00'//
CREATE EVENT tidy ON SCHEDULE EVERY 1 DAY STARTS '2037-01-01 03:00:00' DO DELETE FROM rental WHERE staff = 0//
DELIMITER ;

CREATE DEFINER = owner VIEW popular AS SELECT film.id, title, rentals_of(film.id) AS times FROM film;
CREATE SQL SECURITY INVOKER VIEW best AS SELECT title FROM popular WHERE times > 0;

INSERT INTO store VALUES (1, NULL);
INSERT INTO staff VALUES (1, 1);
INSERT INTO film (title, price) VALUES ('Tide Tables', 2.5), ('film', 1);
INSERT INTO rental (film, staff) VALUES (1, 1);
