-- Database DDL leaves the notes that it leaves on the source, and none about a target that others share.
CREATE DATABASE brand_new;
SELECT @@warning_count;
CREATE DATABASE IF NOT EXISTS second_new;
SELECT @@warning_count;
DROP DATABASE second_new;
SELECT @@warning_count;
DROP DATABASE IF EXISTS second_new;
SELECT @@warning_count;
CREATE DATABASE IF NOT EXISTS brand_new;
SELECT @@warning_count;
