//go:build e2e

package e2e

import (
	"fmt"
	"net"
	"net/http"
	"strings"
	"syscall"
	"testing"
)

func TestProxyCommandWithAToken(t *testing.T) {
	inLab(t, unguarded, "curl", func(t *testing.T, l *lab) {
		const token, address = "0123456789abcdef0123456789abcdef", ownPrivateAddr + ":4750"
		l.allowed.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
			_, _ = fmt.Fprint(w, publicPage, r.Header)
		})
		var log strings.Builder
		proxy := l.program(command, "proxy", "-listen", address, "-token-file", writeFile(t, "token", token+"\n"))
		proxy.Stderr = &log
		must(t, proxy.Start())
		waitFor(t, "the proxy to listen", func() bool {
			conn, err := net.Dial("tcp", address)
			return err == nil && conn.Close() == nil
		})

		forbidden := l.forbidden(forbiddenHost)
		for _, scheme := range []string{"http", "https"} {
			curl := func(login, host string) string {
				// With --proxy-anyauth, curl waits for the 407 before it logs in, as git does.
				out, _ := l.program("curl", "-sS", "--fail", "--insecure", "--proxy-anyauth", "-x", login+address, scheme+"://"+host+"/").CombinedOutput()
				return string(out)
			}
			if got := curl("any:"+token+"@", allowedHost); !strings.HasPrefix(got, publicPage) || strings.Contains(got, "Proxy-") {
				t.Errorf("over %s, the origin answered %s", scheme, got)
			}
			if got := curl("", allowedHost); !strings.Contains(got, "407") {
				t.Errorf("over %s with no token, got %s", scheme, got)
			}
			if got := curl("any:"+token+"@", forbidden); !strings.Contains(got, "403") || l.wasReached(forbidden) {
				t.Errorf("over %s to the forbidden server, got %s", scheme, got)
			}
		}

		must(t, proxy.Process.Signal(syscall.SIGTERM))
		must(t, proxy.Wait())
		if text := log.String(); strings.Contains(text, token) || strings.Count(text, `"status":200`) != 2 || strings.Count(text, `"status":403`) != 2 {
			t.Errorf("the log is:\n%s", text)
		}
	})
}
