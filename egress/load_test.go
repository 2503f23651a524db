//go:build linux

package egress_test

import (
	"bytes"
	"context"
	"net"
	"os"
	"syscall"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/safehttp/safehttp"
	"github.com/safehttp/safehttp/egress"
)

func descriptors(t *testing.T) int {
	entries, err := os.ReadDir("/proc/self/fd")
	must(t, err)
	return len(entries)
}

// Every tunnel has four sockets in this process: the client's, the origin's and the proxy's two.
func TestManyTunnelsLeaveNothing(t *testing.T) {
	const tunnels = 4000
	var limit syscall.Rlimit
	if must(t, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit)); limit.Cur < 4*tunnels+100 {
		t.Skipf("this test needs %d descriptors, and the limit is %d", 4*tunnels+100, limit.Cur)
	}
	closeAll := func(conns []net.Conn) {
		for _, conn := range conns {
			conn.Close()
		}
	}
	for name, test := range map[string]struct {
		stallTimeout time.Duration
		end          func(p *egress.Proxy, clients, origins []net.Conn)
	}{
		"the peers leave":  {time.Hour, func(_ *egress.Proxy, clients, origins []net.Conn) { closeAll(append(clients, origins...)) }},
		"the proxy closes": {time.Hour, func(p *egress.Proxy, _, _ []net.Conn) { p.Close() }},
		"they time out":    {5 * time.Second, func(*egress.Proxy, []net.Conn, []net.Conn) {}},
	} {
		t.Run(name, func(t *testing.T) {
			running, open := goleak.IgnoreCurrent(), descriptors(t)
			originListener, proxyListener := listen(t), listen(t)
			policy := safehttp.Policy{Allow: []string{"example.com"}, StallTimeout: test.stallTimeout}
			p := &egress.Proxy{Transport: guardWith(policy, func(context.Context) (net.Conn, error) {
				return net.Dial("tcp", originListener.Addr().String())
			})}
			// Small buffers let a few kilobytes fill a tunnel.
			f := serveOn(t, p, smallBuffers{proxyListener}, func() (net.Conn, error) {
				dialer := net.Dialer{Control: func(_, _ string, c syscall.RawConn) error {
					return c.Control(func(fd uintptr) { _ = syscall.SetsockoptInt(int(fd), syscall.SOL_SOCKET, syscall.SO_RCVBUF, 1) })
				}}
				return dialer.Dial("tcp", proxyListener.Addr().String())
			})

			var clients, origins []net.Conn
			flood := bytes.Repeat([]byte("x"), 16<<10)
			for i := range tunnels {
				c := f.tunnel("example.com:443")
				origin, err := originListener.Accept()
				must(t, err)
				clients, origins = append(clients, c), append(origins, origin)
				switch i % 4 { // The fourth kind stays idle.
				case 0:
					_, _ = c.Write([]byte{22, 3, 1}) // It stalls in its handshake.
				case 1:
					_, _ = origin.Write(flood) // The client does not read.
				case 2:
					_ = c.Conn.(*net.TCPConn).CloseWrite()
				}
			}
			if extra := descriptors(t) - open - 2; extra > 4*tunnels {
				t.Errorf("%d descriptors for %d tunnels", extra, tunnels)
			}

			test.end(p, clients, origins)
			for range tunnels {
				f.logged()
			}
			closeAll(append(clients, origins...))
			if left := descriptors(t) - open; left > 2 {
				t.Errorf("%d descriptors are left, of which 2 are the listeners", left)
			}
			goleak.VerifyNone(t, running, goleak.IgnoreAnyFunction("net/http.(*Server).Serve"))
		})
	}
}

type smallBuffers struct{ net.Listener }

func (l smallBuffers) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return conn, conn.(*net.TCPConn).SetWriteBuffer(1)
}
