package main

import (
	"fmt"
	"strings"

	"github.com/tableroute/tableroute/integration/internal/harness"
)

const route = "sales.*=archive.{schema}_{table}"

var shop = []string{
	"CREATE DATABASE sales",
	"USE sales",
	"CREATE TABLE customers (id INT PRIMARY KEY, name VARCHAR(40))",
	"CREATE TABLE orders (id INT PRIMARY KEY, customer INT, total INT, note TEXT, FOREIGN KEY (customer) REFERENCES customers (id))",
	"CREATE VIEW spending AS SELECT name, SUM(orders.total) AS spent FROM customers c JOIN orders ON customer = c.id GROUP BY name",
	"INSERT INTO customers VALUES (1, 'Corner Cafe'), (2, 'Harbour Books')",
	"INSERT INTO sales.orders VALUES (1, 1, 30, 'data that says sales.orders stays'), (2, 1, 12, NULL), (3, 2, 8, NULL)",
	"UPDATE orders SET orders.total = 15 WHERE id = 2",
	"INSERT INTO orders VALUES (4, 99, 1, 'no such customer')",
}

// rename shows what the target receives through serve.
func rename(t harness.T, server *harness.Server) {
	server.Exec(t, "SET GLOBAL log_output = 'TABLE', GLOBAL general_log = ON")
	defer server.Exec(t, "SET GLOBAL general_log = OFF")
	proxy := harness.Serve(t, server.Endpoint, "", "--route", route)
	fmt.Printf("\n$ tableroute serve --route '%s' --listen %s --target %s --state-dir %s\n", route, proxy.Addr, server.Addr, proxy.StateDir)

	fmt.Println("\n== What a client sent to the proxy, and what the target's own query log shows")
	client, watcher := proxy.Connect(t, ""), server.Connect(t, "")
	id := client.Value("SELECT CONNECTION_ID()")
	for i, statement := range shop {
		watcher.Exec("TRUNCATE mysql.general_log")
		err := client.Try(statement)
		fmt.Println("\n    sent:", statement)
		// The proxy's own look-ups are left out.
		for _, received := range watcher.Column("SELECT argument FROM mysql.general_log WHERE thread_id = ? AND CONVERT(argument USING utf8mb4) NOT RLIKE '^(SELECT|SHOW)'", id) {
			fmt.Println("  target:", received)
		}
		if i < len(shop)-1 {
			harness.Check(t, err)
			continue
		}
		harness.WantError(t, err, 1452)
		fmt.Println("  answer:", strings.Replace(err.Error(), "Error", "ERROR", 1))
	}

	fmt.Println("\n== What the target holds")
	fmt.Println("\n" + strings.Join(server.Tables(t), "\n"))
	show(t, server.Endpoint, "SELECT * FROM archive.sales_orders")
	fmt.Println("\n== What the client sees through the proxy")
	show(t, proxy.Endpoint, "SELECT * FROM sales.spending")
}
