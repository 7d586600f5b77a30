package harness

import (
	"strings"
	"testing"
)

// Flavor is a kind of server, with its client programs.
type Flavor string

// The servers that the tests know.
const (
	MySQL   Flavor = "mysql-8.4.2"
	MySQL80 Flavor = "mysql-8.0.33"
	MySQL96 Flavor = "mysql-9.6.0"
	MariaDB Flavor = "mariadb"
)

// Flavors lists MySQL 8.4 and MariaDB, and in a soak run MySQL 8.0 and 9.6 as well.
func Flavors() []Flavor {
	if Soak() {
		return []Flavor{MySQL, MariaDB, MySQL80, MySQL96}
	}
	return []Flavor{MySQL, MariaDB}
}

// EachFlavor runs test as a subtest for each of Flavors.
func EachFlavor(t *testing.T, test func(t *testing.T, flavor Flavor)) {
	t.Helper()
	for _, flavor := range Flavors() {
		t.Run(string(flavor), func(t *testing.T) { test(t, flavor) })
	}
}

// Program returns the path of one of the flavor's programs, given its MySQL name: "mysqld", "mysql",
// "mysqldump", "mysqlbinlog" and so on. It installs the flavor if need be.
func (f Flavor) Program(t T, name string) string {
	t.Helper()
	if f != MariaDB {
		return locate(t, string(f)+" "+name, func() (string, error) { return mysqlProgram(f, name) })
	}
	switch name {
	case "mysqld":
		return Tool(t, "mariadbd")
	case "mysql":
		return Tool(t, "mariadb")
	default:
		return Tool(t, "mariadb-"+strings.TrimPrefix(name, "mysql"))
	}
}

func (f Flavor) version() string { return strings.TrimPrefix(string(f), "mysql-") }
