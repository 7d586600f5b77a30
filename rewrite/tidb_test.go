package rewrite_test

import (
	"errors"
	"reflect"
	"strings"
	"testing"

	"github.com/pingcap/tidb/pkg/parser"
	"github.com/pingcap/tidb/pkg/parser/ast"

	"github.com/tableroute/tableroute/rewrite"
	"github.com/tableroute/tableroute/routing"
)

// tidbStatements has a line for each of the TiDB parser's statement types that MySQL lacks or that TiDB extends:
// the type, and a statement. In that, @t and @u are tables, @q is a qualifier, @n a new name and @s a schema.
// After a ! the text does not show the tables, and the statement must be refused.
const tidbStatements = `
AddQueryWatchStmt         QUERY WATCH ADD ACTION KILL SQL DIGEST 'abc'
AddQueryWatchStmt       ! QUERY WATCH ADD ACTION KILL SQL TEXT EXACT TO 'SELECT 1 FROM t'
AdminStmt                 ADMIN CHECK TABLE @t, @u
AdminStmt                 ADMIN CHECKSUM TABLE @t, @u
AdminStmt                 ADMIN CHECK INDEX @t t (1, 2), (5, 9)
AdminStmt                 ADMIN RECOVER INDEX @t t
AdminStmt                 ADMIN CLEANUP INDEX @u t
AdminStmt                 ADMIN SHOW @t NEXT_ROW_ID
AdminStmt                 ADMIN SHOW @u NEXT_ROW_ID
AdminStmt                 ADMIN SHOW DDL
AdminStmt                 ADMIN SHOW DDL JOBS 10
AdminStmt                 ADMIN SHOW DDL JOBS WHERE state = 'running'
AdminStmt                 ADMIN SHOW DDL JOB QUERIES LIMIT 10 OFFSET 0
AdminStmt                 ADMIN CANCEL DDL JOBS 1, 2
AdminStmt                 ADMIN SET BDR ROLE PRIMARY
AlterDatabaseStmt         ALTER DATABASE @s SET TIFLASH REPLICA 1
AlterPlacementPolicyStmt  ALTER PLACEMENT POLICY t FOLLOWERS = 2
AlterRangeStmt            ALTER RANGE global PLACEMENT POLICY = t
AlterResourceGroupStmt    ALTER RESOURCE GROUP t RU_PER_SEC = 1
AlterSequenceStmt         ALTER SEQUENCE @t RESTART WITH 5
AlterTableStmt            ALTER TABLE @t SET TIFLASH REPLICA 1
AlterTableStmt            ALTER TABLE @t CACHE
AlterTableStmt            ALTER TABLE @t TTL = made + INTERVAL 1 DAY
AlterTableStmt            ALTER TABLE @t ATTRIBUTES 'merge_option=deny'
AlterTableStmt            ALTER TABLE @t EXCHANGE PARTITION p WITH TABLE @u
AnalyzeTableStmt          ANALYZE TABLE @t, @u PREDICATE COLUMNS WITH 4 TOPN
AnalyzeTableStmt          ANALYZE INCREMENTAL TABLE @t PARTITION p, q INDEX i
AnalyzeTableStmt          ALTER TABLE @t ANALYZE PARTITION p, q
BRIEStmt                  BACKUP TABLE @t, @u TO 's3://b' RATE_LIMIT = 1 MB/SECOND
BRIEStmt                  BACKUP DATABASE @s TO 's3://b'
BRIEStmt                  BACKUP DATABASE * TO 's3://b'
BRIEStmt                  BACKUP LOGS TO 's3://b'
BRIEStmt                  RESTORE TABLE @t, @u FROM 's3://b'
BRIEStmt                  RESTORE DATABASE @s FROM 's3://b'
BRIEStmt                ! RESTORE DATABASE * FROM 's3://b'
BRIEStmt                ! RESTORE POINT FROM 's3://b'
BRIEStmt                  PAUSE BACKUP LOGS
BRIEStmt                  SHOW BACKUP METADATA FROM 's3://b'
BeginStmt                 BEGIN PESSIMISTIC
BeginStmt                 START TRANSACTION READ ONLY AS OF TIMESTAMP NOW() - INTERVAL 5 SECOND
CalibrateResourceStmt     CALIBRATE RESOURCE WORKLOAD TPCC
CancelDistributionJobStmt CANCEL DISTRIBUTION JOB 1
CleanupTableLockStmt      ADMIN CLEANUP TABLE LOCK @t, @u
CompactTableStmt          ALTER TABLE @t COMPACT PARTITION p, q TIFLASH REPLICA
CreateBindingStmt         CREATE GLOBAL BINDING FOR SELECT * FROM @t USING SELECT /*+ USE_INDEX(@q, t) */ * FROM @t
CreateBindingStmt         CREATE BINDING FOR SELECT 1 FROM @t JOIN @u USING (a) USING (SELECT 1 FROM @u JOIN @t USING (a))
CreateBindingStmt         CREATE SESSION BINDING FOR DELETE FROM @t WHERE @q.a = 1 USING DELETE FROM @t WHERE @q.a = 1
CreateBindingStmt         CREATE BINDING USING UPDATE @t SET a = 1
CreateBindingStmt         CREATE BINDING FROM HISTORY USING PLAN DIGEST 'abc'
CreateIndexStmt           CREATE VECTOR INDEX i ON @t ((VEC_COSINE_DISTANCE(v))) USING HNSW
CreateIndexStmt           CREATE COLUMNAR INDEX i ON @t (a) USING INVERTED
CreateMaskingPolicyStmt   CREATE OR REPLACE MASKING POLICY t ON @t (a) AS MASK_FULL(a)
CreatePlacementPolicyStmt CREATE PLACEMENT POLICY t FOLLOWERS = 2
CreateResourceGroupStmt   CREATE RESOURCE GROUP t RU_PER_SEC = 1
CreateSequenceStmt        CREATE SEQUENCE @t START WITH 5
CreateStatisticsStmt      CREATE STATISTICS t (CORRELATION) ON @t (a, b)
CreateTableStmt           CREATE GLOBAL TEMPORARY TABLE @t (a INT) ON COMMIT DELETE ROWS
CreateTableStmt           CREATE TABLE @t (a BIGINT PRIMARY KEY AUTO_RANDOM) PLACEMENT POLICY = t
DistributeTableStmt       DISTRIBUTE TABLE @t PARTITION (p) RULE = 'leader-scatter' ENGINE = 'tikv'
DropBindingStmt           DROP GLOBAL BINDING FOR SELECT * FROM @t
DropBindingStmt           DROP BINDING FOR SQL DIGEST 'abc'
DropIndexStmt             DROP HYPO INDEX t ON @t
DropPlacementPolicyStmt   DROP PLACEMENT POLICY t
DropQueryWatchStmt        QUERY WATCH REMOVE 1
DropResourceGroupStmt     DROP RESOURCE GROUP t
DropSequenceStmt          DROP SEQUENCE @t, @u
DropStatisticsStmt        DROP STATISTICS t
DropStatsStmt             DROP STATS @t, @u
DropStatsStmt             DROP STATS @t PARTITION p, t
DropTableStmt             DROP GLOBAL TEMPORARY TABLE @t
ExplainForStmt            EXPLAIN FORMAT = 'brief' FOR CONNECTION 1
ExplainStmt               EXPLAIN ANALYZE FORMAT = 'brief' SELECT * FROM @t
ExplainStmt               EXPLAIN EXPLORE SELECT * FROM @t
ExplainStmt               EXPLAIN 'abc'
FlashBackDatabaseStmt     FLASHBACK DATABASE @s
FlashBackDatabaseStmt     FLASHBACK DATABASE @s TO @s
FlashBackTableStmt        FLASHBACK TABLE @t
FlashBackTableStmt        FLASHBACK TABLE @t TO @n
FlashBackToTimestampStmt  FLASHBACK TABLE @t, @u TO TIMESTAMP '2026-01-01 00:00:00'
FlashBackToTimestampStmt  FLASHBACK DATABASE @s TO TSO 445494839813079041
FlashBackToTimestampStmt ! FLASHBACK CLUSTER TO TSO 445494839813079041
FlushStmt                 FLUSH STATS_DELTA @t, @s.* CLUSTER
ImportIntoActionStmt      CANCEL IMPORT JOB 1
ImportIntoStmt            IMPORT INTO @t (a, @b) SET c = @b + 1 FROM 's3://b' FORMAT 'csv' WITH detached, thread = 8
ImportIntoStmt            IMPORT INTO @u FROM SELECT @q.a FROM @t AS OF TIMESTAMP '2026-01-01' WITH thread = 8
KillStmt                  KILL TIDB QUERY 1
LoadDataStmt              LOAD DATA INFILE 's3://b' FORMAT 'csv' INTO TABLE @t WITH thread = 8
LoadStatsStmt           ! LOAD STATS 'stats.json'
LockStatsStmt             LOCK STATS @t, @u
LockStatsStmt             LOCK STATS @t PARTITION (p, t)
NonTransactionalDMLStmt   BATCH LIMIT 10 DELETE FROM @t
NonTransactionalDMLStmt   BATCH ON id LIMIT 10 DRY RUN QUERY UPDATE @t SET a = 1
NonTransactionalDMLStmt   BATCH ON @q.id LIMIT 10 DELETE FROM @t WHERE @q.a < 5
NonTransactionalDMLStmt   BATCH ON @s.@q.id LIMIT 10 INSERT INTO @u SELECT * FROM @t
PlanReplayerStmt          PLAN REPLAYER DUMP WITH STATS AS OF TIMESTAMP '2026-01-01' EXPLAIN ANALYZE SELECT * FROM @t
PlanReplayerStmt          PLAN REPLAYER CAPTURE 'abc' '*'
PlanReplayerStmt        ! PLAN REPLAYER DUMP EXPLAIN ('SELECT * FROM t')
PlanReplayerStmt        ! PLAN REPLAYER LOAD 'plan.zip'
RecommendIndexStmt        RECOMMEND INDEX RUN
RecommendIndexStmt      ! RECOMMEND INDEX RUN FOR 'SELECT * FROM t'
RecoverTableStmt          RECOVER TABLE @t 10
RecoverTableStmt        ! RECOVER TABLE BY JOB 1
RefreshStatsStmt          REFRESH STATS @t, @u, @s.*, *.* FULL
RepairTableStmt           ADMIN REPAIR TABLE @t CREATE TABLE @t (a INT)
SelectStmt                SELECT @q.a FROM @t AS OF TIMESTAMP NOW() - INTERVAL 5 SECOND WHERE a = 1
SelectStmt                SELECT * FROM @t x AS OF TIMESTAMP TIDB_BOUNDED_STALENESS('a', 'b') USE INDEX (i), @u AS OF TIMESTAMP @ts
SelectStmt                SELECT /*+ READ_FROM_STORAGE(TIFLASH[@q]) */ * FROM @t TABLESAMPLE REGIONS() REPEATABLE (1)
SetBindingStmt            SET BINDING DISABLED FOR SELECT * FROM @t
SetConfigStmt             SET CONFIG tikv split.qps_threshold = 1
SetResourceGroupStmt      SET RESOURCE GROUP t
SetSessionStatesStmt    ! SET SESSION_STATES '{}'
SetStmt                   SET TRANSACTION READ ONLY AS OF TIMESTAMP '2026-01-01'
ShowStmt                  SHOW TABLE @t NEXT_ROW_ID
ShowStmt                  SHOW TABLE @u PARTITION (p) INDEX t REGIONS WHERE leader_store_id = 1
ShowStmt                  SHOW TABLE @t DISTRIBUTIONS
ShowStmt                  SHOW PLACEMENT FOR TABLE @t PARTITION p
ShowStmt                  SHOW PLACEMENT FOR DATABASE @s
ShowStmt                  SHOW MASKING POLICIES FOR @t
ShowStmt                  SHOW STATS_META
ShowStmt                  SHOW GLOBAL BINDINGS
SplitRegionStmt           SPLIT PARTITION TABLE @t INDEX t BETWEEN (1) AND (9) REGIONS 2
TraceStmt                 TRACE FORMAT = 'row' INSERT INTO @t SELECT * FROM @u
TraceStmt                 TRACE PLAN TARGET = 'estimation' SELECT * FROM @t
TrafficStmt               TRAFFIC CAPTURE TO '/tmp' DURATION = '1m'
UnlockStatsStmt           UNLOCK STATS @t, @u`

func TestTiDBStatements(t *testing.T) {
	rules := routing.Config{Rules: []routing.Rule{
		{Matcher: []string{"*.*"}, TargetSchema: "r_{schema}", TargetTable: "{table}_x"},
	}}
	written := strings.NewReplacer("@ts", "@ts", "@t", "t", "@u", "crm.u", "@q", "t", "@n", "n", "@s", "sales")
	routed := strings.NewReplacer("@ts", "@ts", "@t", "`r_sales`.`t_x`", "@u", "`r_crm`.`u_x`",
		"@q", "`t_x`", "@n", "`n_x`", "@s", "`r_sales`")
	for line := range strings.Lines(strings.TrimSpace(tidbStatements)) {
		kind, pattern, _ := strings.Cut(line, " ")
		pattern, refused := strings.CutPrefix(strings.TrimSpace(pattern), "! ")
		sql := written.Replace(pattern)
		s := newRewriter(t, rules).NewSession("8.0.11-TiDB-v8.5.0", nil)
		s.Assume(rewrite.Context{Schema: "sales"})
		got, err := s.Script([]byte(sql), nil)
		switch {
		case refused && errors.Is(err, rewrite.ErrStatementNotUnderstood):
			got = []byte(sql)
		case refused || err != nil || string(got) != routed.Replace(pattern):
			t.Errorf("%s\nbecame %s\n%v", sql, got, err)
			continue
		}
		node, err := parser.New().ParseOneStmt(string(got), "", "")
		if err != nil || reflect.TypeOf(node).Elem().Name() != kind {
			t.Errorf("TiDB reads %s as %T: %v", got, node, err)
			continue
		}
		node.Accept(routedTables{t, string(got)})
	}
}

// routedTables fails a test for each table that the parser finds under a source name.
type routedTables struct {
	t   *testing.T
	sql string
}

func (v routedTables) Enter(node ast.Node) (ast.Node, bool) {
	if table, ok := node.(*ast.TableName); ok && !strings.HasPrefix(table.Schema.O, "r_") && table.Schema.L != "mysql" {
		v.t.Errorf("%s is not routed in %s", table.Name, v.sql)
	}
	return node, false
}

func (v routedTables) Leave(node ast.Node) (ast.Node, bool) { return node, true }
