package guides

import (
	"crypto/sha256"
	"debug/elf"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/tableroute/tableroute/integration/internal/harness"
)

func skipColdBuild(t *testing.T) {
	t.Helper()
	if !harness.Soak() {
		t.Skip("compiles every dependency again; set TABLEROUTE_SOAK=1")
	}
}

func TestReleaseArchiveDoesTheMainJob(t *testing.T) {
	skipColdBuild(t)
	dist, name := harness.Dir(t), "tableroute-v0.0.1-"+runtime.GOOS+"-"+runtime.GOARCH
	harness.Command(t, "make", "-C", harness.Root(t), "dist", "VERSION=v0.0.1", "DIST="+dist, "PLATFORMS="+runtime.GOOS+"/"+runtime.GOARCH).Output()

	archive, err := os.ReadFile(filepath.Join(dist, name+".tar.gz"))
	harness.Check(t, err)
	sums, err := os.ReadFile(filepath.Join(dist, "SHA256SUMS"))
	harness.Check(t, err)
	harness.Equal(t, string(sums), fmt.Sprintf("%x  %s.tar.gz\n", sha256.Sum256(archive), name))

	harness.Command(t, "tar", "-C", dist, "-xzf", filepath.Join(dist, name+".tar.gz")).Output()
	binary := filepath.Join(dist, name, "tableroute")
	harness.Contains(t, harness.Command(t, binary, "--version").Output(), "v0.0.1")
	if runtime.GOOS == "linux" {
		file, err := elf.Open(binary)
		harness.Check(t, err)
		defer file.Close()
		if slices.ContainsFunc(file.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }) {
			t.Error("the binary is not static")
		}
	}

	server := harness.Shared(t, harness.MySQL)
	proxy := server.Endpoint
	proxy.Addr = harness.FreeAddr(t)
	serve := harness.Command(t, binary, "serve", "--route", "sales.*=archive.{table}", "--listen", proxy.Addr, "--target", server.Addr, "--state-dir", "state")
	serve.Dir, serve.Env = harness.Dir(t), []string{}
	serve.Start().WaitForListener(t, proxy.Addr)
	proxy.Client(t, "mysql", "-e", "CREATE DATABASE sales; CREATE TABLE sales.orders (id INT); INSERT INTO sales.orders VALUES (7)").Output()
	harness.Equal(t, server.Value(t, "SELECT id FROM archive.orders"), "7")
}

const importingProgram = `package main

import (
	"fmt"

	_ "github.com/tableroute/tableroute/proxy"
	"github.com/tableroute/tableroute/rewrite"
	"github.com/tableroute/tableroute/routing"
)

func main() {
	router, err := routing.New(routing.Config{Rules: []routing.Rule{{Matcher: []string{"sales.*"}, TargetSchema: "archive", TargetTable: "old_{table}"}}})
	if err != nil {
		panic(err)
	}
	step, err := rewrite.New(router, rewrite.Options{}).NewSession("", nil).Query([]byte("SELECT 1 FROM sales.orders"), false)
	if err != nil {
		panic(err)
	}
	fmt.Println(step.SQL.String())
}
`

// The module is fetched from this repository's HEAD, so uncommitted changes are not tested.
func TestAnotherModuleImportsFromALocalGitURL(t *testing.T) {
	skipColdBuild(t)
	const module = "github.com/tableroute/tableroute"
	goEnv := func(name string) string { return strings.TrimSpace(harness.Command(t, "go", "env", name).Output()) }
	head := strings.TrimSpace(harness.Command(t, "git", "rev-parse", "HEAD").Output())
	dir := filepath.Dir(harness.File(t, "main.go", importingProgram))
	environment := []string{
		"GOPRIVATE=" + module, "GIT_ALLOW_PROTOCOL=file", "GIT_CONFIG_COUNT=1",
		"GIT_CONFIG_KEY_0=url.file://" + harness.Root(t) + ".insteadOf", "GIT_CONFIG_VALUE_0=https://" + module,
		// A scratch module cache, filled from the real one, keeps this copy of the module out of it.
		"GOMODCACHE=" + harness.Dir(t), "GOFLAGS=-modcacherw -mod=mod", "GOSUMDB=off",
		"GOPROXY=file://" + goEnv("GOMODCACHE") + "/cache/download," + goEnv("GOPROXY"),
	}
	run := func(args ...string) string {
		cmd := harness.Command(t, "go", args...)
		cmd.Dir, cmd.Env = dir, append(cmd.Env, environment...)
		return cmd.Output()
	}
	run("mod", "init", "example.test/importer")
	run("get", module+"@"+head)
	harness.Contains(t, run("run", "."), "SELECT 1 FROM `archive`.`old_orders`")
}
