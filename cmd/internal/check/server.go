package check

import (
	"context"
	"strings"

	"github.com/go-mysql-org/go-mysql/client"

	"github.com/tableroute/tableroute/internal/dburl"
)

// server is a connection for reading names.
type server struct {
	conn     *client.Conn
	folds    bool   // it compares schema and table names without case
	identity string // equal for two connections to one server
}

func connect(ctx context.Context, url dburl.URL) (*server, error) {
	conn, err := url.Dial(ctx)
	if err != nil {
		return nil, err
	}
	s := &server{conn: conn}
	rows, err := s.query("SHOW VARIABLES WHERE variable_name IN ('lower_case_table_names', 'server_uuid', 'hostname', 'port', 'datadir')")
	if err == nil {
		_, err = s.query("SET SESSION sql_mode = '', sql_quote_show_create = 1")
	}
	if err != nil {
		s.close()
		return nil, err
	}
	for _, row := range rows {
		s.identity += row[1] + "\n"
		s.folds = s.folds || row[0] == "lower_case_table_names" && row[1] != "0"
	}
	return s, nil
}

func (s *server) close() {
	if s.conn.Quit() != nil {
		_ = s.conn.Close()
	}
}

func (s *server) isMariaDB() bool { return strings.Contains(s.conn.GetServerVersion(), "MariaDB") }

// query returns rows whose columns are all text.
func (s *server) query(statement string) ([][]string, error) {
	result, err := s.conn.Execute(statement)
	if err != nil || !result.HasResultset() {
		return nil, err
	}
	defer result.Close()
	rows := make([][]string, len(result.Values))
	for i, values := range result.Values {
		for _, value := range values {
			rows[i] = append(rows[i], string(value.AsString()))
		}
	}
	return rows, nil
}
