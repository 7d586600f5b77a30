-- The routed table name fits, and the constraint names that the server would make from it do not.
CREATE DATABASE storefront_production_europe; USE storefront_production_europe;
CREATE TABLE product (id INT PRIMARY KEY);
CREATE TABLE product_media_gallery_value_map (product_id INT, FOREIGN KEY (product_id) REFERENCES product (id));
SHOW CREATE TABLE product_media_gallery_value_map;
ALTER TABLE product_media_gallery_value_map ADD other INT CHECK (other > 0), ADD CONSTRAINT FOREIGN KEY (other) REFERENCES product (id);
SHOW CREATE TABLE product_media_gallery_value_map;
ALTER TABLE product_media_gallery_value_map DROP FOREIGN KEY product_media_gallery_value_map_ibfk_1;
RENAME TABLE product_media_gallery_value_map TO old;
CREATE TABLE product_media_gallery_value_map (a INT, b INT, FOREIGN KEY (a) REFERENCES product (id), FOREIGN KEY (b) REFERENCES product (id));
SHOW CREATE TABLE product_media_gallery_value_map;
SHOW CREATE TABLE old;
