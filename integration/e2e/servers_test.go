//go:build e2e

package e2e

import (
	"context"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

const (
	publicPage  = "the public page"
	privatePage = "the private page"
)

// nginx has one process, so its log is in the order of the requests.
const nginxConf = `
daemon off;
master_process off;
pid ` + workDir + `/nginx.pid;
events {}
http {
	client_body_temp_path ` + workDir + `/body;
	proxy_temp_path ` + workDir + `/proxy;
	fastcgi_temp_path ` + workDir + `/fastcgi;
	uwsgi_temp_path ` + workDir + `/uwsgi;
	scgi_temp_path ` + workDir + `/scgi;
	ssl_certificate ` + workDir + `/cert.pem;
	ssl_certificate_key ` + workDir + `/key.pem;
	log_format brief '$scheme://$host$request_uri';
	default_type text/html;
	gzip on;
	gzip_min_length 1;
	server {
		listen ` + publicAddr + `:80;
		listen ` + publicAddr + `:443 ssl http2;
		access_log off;
		location / { return 200 "` + publicPage + `"; }
		location /to-public { return 302 https://other.e2e.test/; }
		location /to-name { return 302 https://private.e2e.test/; }
		location /to-address { return 302 https://` + privateAddr + `/; }
	}
	server {
		listen ` + privateAddr + `:80;
		listen ` + privateAddr + `:443 ssl http2;
		access_log ` + workDir + `/private.log brief;
		location / { return 200 "` + privatePage + `"; }
	}
}
`

// Squid allows everything, so that any refusal is the guard's.
const squidConf = `
http_port ` + proxyAddr + `:3128
http_access allow all
visible_hostname squid.e2e.test
cache deny all
pinger_enable off
pid_filename none
netdb_filename none
coredump_dir ` + workDir + `
cache_log ` + workDir + `/squid-cache.log
logformat brief %rm %ru
access_log stdio:` + workDir + `/squid.log brief
`

func startNginx(t *testing.T) {
	t.Helper()
	start(t, privateAddr+":443", "nginx", "-e", "stderr", "-c", writeFile(t, "nginx.conf", nginxConf))
}

func startSquid(t *testing.T) {
	t.Helper()
	start(t, proxyAddr+":3128", "squid", "-N", "-d1", "-f", writeFile(t, "squid.conf", squidConf))
}

// A zone is what dnsmasq serves.
type zone struct {
	dnsmasq *os.Process
	addrs   map[string][]string
}

func startDNS(t *testing.T, addrs map[string][]string) *zone {
	t.Helper()
	z := &zone{addrs: addrs}
	z.dnsmasq = start(t, dnsAddr+":53", "dnsmasq", "--keep-in-foreground", "--conf-file=/dev/null", "--pid-file=",
		"--no-resolv", "--no-hosts", "--local=/#/", "--addn-hosts="+z.write(t),
		"--bind-interfaces", "--listen-address="+dnsAddr, "--log-facility=-")
	return z
}

func (z *zone) write(t *testing.T) string {
	t.Helper()
	var hosts strings.Builder
	for name, addrs := range z.addrs {
		for _, addr := range addrs {
			hosts.WriteString(addr + " " + name + "\n")
		}
	}
	return writeFile(t, "zone", hosts.String())
}

// point makes addr the answer for name, and waits until the system resolver agrees.
func (z *zone) point(t *testing.T, name, addr string) {
	t.Helper()
	z.addrs[name] = []string{addr}
	z.write(t)
	must(t, z.dnsmasq.Signal(syscall.SIGHUP))
	waitFor(t, name+" to resolve to "+addr, func() bool {
		got, _ := net.DefaultResolver.LookupNetIP(context.Background(), "ip4", name)
		return slices.ContainsFunc(got, func(a netip.Addr) bool { return a.Unmap().String() == addr })
	})
}

// start runs a server in the servers' namespace, and waits until it listens at address.
func start(t *testing.T, address, program string, args ...string) *os.Process {
	t.Helper()
	out, err := os.Create(filepath.Join(workDir, program+".out")) //nolint:gosec // The name is the test's.
	must(t, err)
	defer out.Close()
	cmd := exec.Command("ip", append([]string{"netns", "exec", serverNamespace, program}, args...)...) //nolint:gosec // The arguments are the test's.
	cmd.Dir, cmd.Stdout, cmd.Stderr = workDir, out, out
	must(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		if t.Failed() {
			t.Logf("%s wrote:\n%s", program, readFile(t, program+".out"))
		}
	})
	waitFor(t, program+" to listen", func() bool {
		conn, err := net.DialTimeout("tcp", address, time.Second)
		if err == nil {
			conn.Close()
		}
		return err == nil
	})
	return cmd.Process
}

func waitFor(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(15 * time.Second); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}
