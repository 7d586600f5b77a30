# Prometheus alert rules for serve and relay.
groups:
  - name: tableroute
    rules:
      - alert: TablerouteDown
        expr: up{job="tableroute"} == 0
        for: 1m
      - alert: TablerouteRefusing
        expr: sum by (instance, cause) (increase(tableroute_refusals_total[5m])) > 0
        annotations:
          summary: "{{ $labels.cause }}: an applier may be stuck; the log gives the fix"
      - alert: TablerouteLosingTheTarget
        expr: increase(tableroute_connections_ended_total{ending="target_fault"}[5m]) > 5
      - alert: TablerouteInternalFault
        expr: increase(tableroute_connections_ended_total{ending="proxy_fault"}[15m]) > 0
      - alert: TablerouteReloadFailed
        expr: tableroute_last_reload_successful == 0
        for: 5m
      - alert: TablerouteShadowDiverged
        expr: tableroute_shadow_diverged == 1
      - alert: TablerouteNearConnectionLimit
        expr: tableroute_connections / (tableroute_max_connections > 0) > 0.9
        for: 5m
      - alert: TablerouteSlowWrites
        expr: >
          histogram_quantile(0.99, sum by (instance, le) (rate(
            tableroute_statement_duration_seconds_bucket{kind=~"insert|update|delete|transaction"}[5m]))) > 1
        for: 10m
