package shadow

import (
	"image/png"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tableroute/tableroute/integration/internal/harness"
)

// chromium opens a file in a browser that can reach no host, and returns what it prints.
func chromium(t *testing.T, file string, args ...string) string {
	return harness.Command(t, harness.Tool(t, "chromium"), append(args,
		"--headless", "--no-sandbox", "--disable-gpu", "--disable-dev-shm-usage", "--disable-background-networking",
		"--host-resolver-rules=MAP * ~NOTFOUND", "--user-data-dir="+harness.Dir(t), "file://"+file)...).Output()
}

func TestThePageInABrowser(t *testing.T) {
	target, other := harness.Shared(t, harness.MariaDB), harness.Shared(t, harness.MariaDB)
	const name = "<script>document.title='run'</script>"
	for server, value := range map[*harness.Server]string{target: "0", other: "0.2"} {
		server.Exec(t, "CREATE DATABASE shop", "USE shop", "CREATE TABLE t (`"+name+"` FLOAT)",
			"INSERT INTO t VALUES ("+value+")", "CREATE VIEW slow AS SELECT SLEEP(10 * `"+name+"`) FROM t")
	}
	proxy, dir := startCapture(t, target.Endpoint)
	proxy.Exec(t, "SELECT `"+name+"` FROM shop.t WHERE '</pre><img src=x onerror=alert(1)>' <> ''",
		"SELECT * FROM shop.slow")
	harness.Equal(t, proxy.Stop(t).Code, 0)

	page, picture := filepath.Join(harness.Dir(t), "report.html"), filepath.Join(harness.Dir(t), "report.png")
	harness.Equal(t, replay(t, dir, other.Endpoint, "--html", page, "--samples").Code, 1)
	dom := chromium(t, page, "--dump-dom", "--screenshot="+picture, "--window-size=1000,800")
	harness.Contains(t, dom, "<title>The shadow differs from the target",
		"<code>SELECT `&lt;script&gt;document.title='run'&lt;/script&gt;` FROM shop.t WHERE ? &lt;&gt; ?</code>",
		"'&lt;/pre&gt;&lt;img src=x onerror=alert(1)&gt;'", `<path class="target" d="M0`, `<path class="shadow" d="M0`)
	for _, foreign := range []string{"<script", "<img", "<link", "href=", "url(", "ZgotmplZ"} {
		if strings.Contains(dom, foreign) {
			t.Errorf("the page holds %s", foreign)
		}
	}
	verdict, differing := strings.Index(dom, `id="verdict"`), strings.Index(dom, `id="differing"`)
	harness.Equal(t, 0 < verdict && verdict < differing && differing < strings.Index(dom, `id="slower"`), true)

	// The style sheet got past the page's own security policy if the verdict is drawn in red.
	file, err := os.Open(picture)
	harness.Check(t, err)
	defer file.Close()
	drawn, err := png.Decode(file)
	harness.Check(t, err)
	isRed := false
	for x := range drawn.Bounds().Dx() {
		r, g, b, _ := drawn.At(x, 120).RGBA()
		isRed = isRed || r > 2*g && r > 2*b
	}
	harness.Equal(t, isRed, true)
}
