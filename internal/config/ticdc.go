package config

// ignoredKeys are the keys and whole sections of a TiCDC changefeed file that concern capturing and
// encoding changes. They cannot affect which rows reach which table.
var ignoredKeys = []string{
	"active-active-progress-interval", "active-active-sync-stats-interval", "bdr-mode",
	"changefeed-error-stuck-duration", "check-gc-safe-point", "enable-active-active", "enable-old-value",
	"enable-redo-io-check", "enable-sync-point", "enable-table-monitor", "event-collector-batch-bytes",
	"event-collector-batch-count", "force-replicate", "ignore-ineligible-table", "memory-quota",
	"performance-mode", "sql-mode", "sync-point-interval", "sync-point-retention",

	"consistent", "cyclic-replication", "integrity", "mounter", "scheduler", "synced-status",

	"sink.advance-timeout-in-sec", "sink.cloud-storage-config", "sink.column-selectors", "sink.content-compatible",
	"sink.csv", "sink.date-separator", "sink.debezium", "sink.debezium-disable-schema",
	"sink.delete-only-output-handle-key-columns", "sink.enable-kafka-sink-v2", "sink.enable-partition-separator",
	"sink.encoder-concurrency", "sink.file-index-digit", "sink.file-index-width", "sink.kafka-config",
	"sink.mysql-config", "sink.only-output-updated-columns", "sink.open", "sink.protocol", "sink.pulsar-config",
	"sink.safe-mode", "sink.schema-registry", "sink.send-all-bootstrap-at-start", "sink.send-bootstrap-in-msg-count",
	"sink.send-bootstrap-interval-in-sec", "sink.send-bootstrap-to-all-partition", "sink.terminator",
	"sink.transaction-atomicity", "sink.case-sensitive", "sink.force-replicate", "sink.integrity",

	"sink.dispatchers.columns", "sink.dispatchers.dispatcher", "sink.dispatchers.index",
	"sink.dispatchers.index-name", "sink.dispatchers.partition", "sink.dispatchers.topic",
}

const byValue = "rows are not filtered by their values"

// unsupportedKeys are TiCDC's filters that we lack. Ignoring one would let through what it is meant to stop.
var unsupportedKeys = map[string]string{
	"filter.ignore-txn-start-ts":                        "statements carry no TiDB timestamp",
	"filter.event-filters.ignore-update-only-columns":   byValue,
	"filter.event-filters.ignore-insert-value-expr":     byValue,
	"filter.event-filters.ignore-delete-value-expr":     byValue,
	"filter.event-filters.ignore-update-new-value-expr": byValue,
	"filter.event-filters.ignore-update-old-value-expr": byValue,
}
