-- skip: mysql (it has no sequences)
-- A column default names its sequence as the source does.
CREATE SEQUENCE ticket_no;
CREATE TABLE ticket (id INT DEFAULT NEXTVAL(ticket_no));
SHOW COLUMNS FROM ticket;
SHOW FULL COLUMNS FROM ticket;
DESCRIBE ticket;
SELECT column_default FROM information_schema.columns WHERE table_schema = DATABASE() AND table_name = 'ticket';
DROP TABLE ticket;
