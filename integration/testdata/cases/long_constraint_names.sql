-- Two long key names that differ only at the end become equal when a second tenant's get a prefix and are cut.
CREATE DATABASE north; CREATE DATABASE south;
CREATE TABLE north.site (id INT PRIMARY KEY); CREATE TABLE south.site (id INT PRIMARY KEY);
CREATE TABLE north.move (a INT, b INT,
  CONSTRAINT FK_WarehouseStockMovementLine_WarehouseLocation_LocationIdFrom FOREIGN KEY (a) REFERENCES north.site (id),
  CONSTRAINT FK_WarehouseStockMovementLine_WarehouseLocation_LocationIdTo FOREIGN KEY (b) REFERENCES north.site (id));
CREATE TABLE south.move (a INT, b INT,
  CONSTRAINT FK_WarehouseStockMovementLine_WarehouseLocation_LocationIdFrom FOREIGN KEY (a) REFERENCES south.site (id),
  CONSTRAINT FK_WarehouseStockMovementLine_WarehouseLocation_LocationIdTo FOREIGN KEY (b) REFERENCES south.site (id));
SHOW CREATE TABLE south.move;
-- One key's own name is what the other would get.
CREATE TABLE north.stock (a INT, CONSTRAINT fk FOREIGN KEY (a) REFERENCES north.site (id));
CREATE TABLE south.stock (a INT, b INT,
  CONSTRAINT fk FOREIGN KEY (a) REFERENCES south.site (id), CONSTRAINT south_fk FOREIGN KEY (b) REFERENCES south.site (id));
SHOW CREATE TABLE south.stock;
