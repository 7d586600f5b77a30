package main

import (
	"encoding/json"
	"fmt"

	"github.com/tableroute/tableroute/integration/internal/harness"
)

// rehearse replays traffic on a server whose table has another collation.
func rehearse(t harness.T, production, shadow *harness.Server) {
	for server, collation := range map[*harness.Server]string{production: "utf8mb4_0900_ai_ci", shadow: "utf8mb4_bin"} {
		server.Exec(t, "CREATE DATABASE crm", "CREATE TABLE crm.towns (id INT PRIMARY KEY, name VARCHAR(40) COLLATE "+collation+")")
	}
	fmt.Println("\nThe shadow has crm.towns with another collation. Does it matter?")
	fmt.Println("\n$ tableroute serve --config shadow.toml --target … --admin … --state-dir state")
	proxy := harness.Serve(t, production.Endpoint, fmt.Sprintf("[shadow]\ntarget = %q\ncompare-results = true\n", shadow.URL()))
	client := proxy.Connect(t, "crm")
	client.Exec("INSERT INTO towns VALUES (1, 'Zürich'), (2, 'Évora'), (3, 'aarhus'), (4, 'Bergen')")
	for i := range 20 {
		client.Rows(fmt.Sprintf("SELECT name FROM towns WHERE id = %d", i%4+1))
		client.Rows("SELECT name FROM towns ORDER BY name")
	}
	harness.Eventually(t, "the shadow catches up", func() bool {
		var status struct {
			QueueBytes int `json:"queue_bytes"`
		}
		_, page := proxy.Get(t, "/shadow")
		harness.Check(t, json.Unmarshal([]byte(page), &status))
		return status.QueueBytes == 0
	})
	_, report := proxy.Get(t, "/shadow.txt")
	fmt.Printf("$ curl %s/shadow.txt\n\n%s", proxy.Admin, report)
}
