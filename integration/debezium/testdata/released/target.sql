/*M!999999\- enable the sandbox mode */ 

CREATE DATABASE /*!32312 IF NOT EXISTS*/ `archive` /*!40100 DEFAULT CHARACTER SET utf8mb4 COLLATE utf8mb4_general_ci */;

USE `archive`;
/*!40101 SET @saved_cs_client     = @@character_set_client */;
/*!40101 SET character_set_client = utf8mb4 */;
CREATE TABLE `s_keyed` (
  `id` int(11) NOT NULL,
  `v` int(11) DEFAULT NULL,
  PRIMARY KEY (`id`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;
/*!40101 SET character_set_client = @saved_cs_client */;
INSERT INTO `s_keyed` VALUES
(1,5),
(3,5);
/*!40101 SET @saved_cs_client     = @@character_set_client */;
/*!40101 SET character_set_client = utf8mb4 */;
CREATE TABLE `s_keyless` (
  `id` int(11) DEFAULT NULL
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;
/*!40101 SET character_set_client = @saved_cs_client */;
INSERT INTO `s_keyless` VALUES
(1),
(1),
(4);
/*!40101 SET @saved_cs_client     = @@character_set_client */;
/*!40101 SET character_set_client = utf8mb4 */;
CREATE TABLE `s_unfinished` (
  `id` int(11) DEFAULT NULL
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;
/*!40101 SET character_set_client = @saved_cs_client */;
INSERT INTO `s_unfinished` VALUES
(1),
(1);

CREATE DATABASE /*!32312 IF NOT EXISTS*/ `tableroute` /*!40100 DEFAULT CHARACTER SET utf8mb4 COLLATE utf8mb4_general_ci */;

USE `tableroute`;
/*!40101 SET @saved_cs_client     = @@character_set_client */;
/*!40101 SET character_set_client = utf8mb4 */;
CREATE TABLE `apply_ddl` (
  `source_name` varchar(255) NOT NULL,
  `log_file` varchar(255) NOT NULL,
  `log_pos` bigint(20) unsigned NOT NULL,
  `digest` bigint(20) unsigned NOT NULL,
  `format` smallint(5) unsigned NOT NULL,
  `done` tinyint(1) NOT NULL,
  `tables_before` bigint(20) unsigned NOT NULL,
  PRIMARY KEY (`source_name`,`log_file`,`log_pos`,`digest`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin ROW_FORMAT=DYNAMIC;
/*!40101 SET character_set_client = @saved_cs_client */;
INSERT INTO `apply_ddl` VALUES
('shop','binlog.999999',104,2551571000402285580,1,1,0),
('shop','binlog.999999',104,2808228503349133714,1,1,17241709254077376921),
('shop','binlog.999999',104,3287308741089020992,1,1,17241709254077376921),
('shop','binlog.999999',104,5238161375153525923,1,1,0),
('shop','binlog.999999',104,7463517253139435004,1,1,17241709254077376921),
('shop','binlog.999999',104,9373217074432835440,1,1,17241709254077376921),
('shop','binlog.999999',104,9609095661033819673,1,1,17241709254077376921),
('shop','binlog.999999',104,17384884929131519935,1,1,17241709254077376921);
/*!40101 SET @saved_cs_client     = @@character_set_client */;
/*!40101 SET character_set_client = utf8mb4 */;
CREATE TABLE `apply_status` (
  `source_schema` varchar(64) NOT NULL,
  `source_table` varchar(64) NOT NULL,
  `target_schema` varchar(64) NOT NULL,
  `target_table` varchar(64) NOT NULL,
  `format` smallint(5) unsigned NOT NULL,
  `source_name` varchar(255) NOT NULL,
  `server_id` bigint(20) unsigned NOT NULL,
  `log_file` varchar(255) NOT NULL,
  `log_pos` bigint(20) unsigned NOT NULL,
  `log_row` bigint(20) unsigned NOT NULL,
  `ordinal` bigint(20) unsigned NOT NULL,
  `ddl_file` varchar(255) NOT NULL,
  `ddl_pos` bigint(20) unsigned NOT NULL,
  `snapshot` tinyint(1) NOT NULL,
  `snapshot_finished` tinyint(1) NOT NULL,
  `snapshot_alone` tinyint(1) NOT NULL,
  `snapshot_digest` bigint(20) unsigned NOT NULL,
  `digests` mediumblob NOT NULL,
  PRIMARY KEY (`source_schema`,`source_table`,`target_schema`,`target_table`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin ROW_FORMAT=DYNAMIC;
/*!40101 SET character_set_client = @saved_cs_client */;
INSERT INTO `apply_status` VALUES
('s','keyed','archive','s_keyed',1,'shop',1,'binlog.999999',204,0,1,'binlog.999999',104,0,0,0,0,0x16B45EDE1A3FA325),
('s','keyless','archive','s_keyless',1,'shop',1,'binlog.999999',504,0,1,'binlog.999999',104,0,0,0,0,0xEBC5A4D77B1974B1),
('s','unfinished','archive','s_unfinished',1,'shop',0,'binlog.999999',104,0,2,'binlog.999999',104,1,0,1,9861860884527967058,0x2402FF3360C5AC7888DC5E395E9BEB52);
