package safehttp_test

import (
	"context"
	"encoding/binary"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"slices"
	"strconv"
	"sync"
)

// A fakeProxy speaks HTTP and SOCKS5, and connects to whatever it is asked for.
type fakeProxy struct {
	onward *http.Transport

	mu  sync.Mutex
	log list
}

func (p *fakeProxy) note(user, password, method, target string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.log = append(p.log, user+":"+password+" "+method+" "+target)
}

func (p *fakeProxy) asked() list {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.log)
}

func (p *fakeProxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	user, password, _ := (&http.Request{Header: http.Header{"Authorization": r.Header["Proxy-Authorization"]}}).BasicAuth()
	p.note(user, password, r.Method, r.RequestURI)
	if r.Method != http.MethodConnect {
		(&httputil.ReverseProxy{Transport: p.onward, Rewrite: func(*httputil.ProxyRequest) {}}).ServeHTTP(w, r)
		return
	}
	conn, _ := hijack(w)
	p.splice(conn, r.RequestURI, "HTTP/1.1 200 OK\r\n\r\n", "HTTP/1.1 403 Forbidden\r\n\r\n")
}

func (p *fakeProxy) serveSOCKS(conn net.Conn) {
	read := func(n int) []byte {
		b := make([]byte, n)
		if n > 0 {
			_, _ = io.ReadFull(conn, b)
		}
		return b
	}
	counted := func() []byte { return read(int(read(1)[0])) }

	var user, password, host string
	if read(1); slices.Contains(counted(), 2) {
		_, _ = io.WriteString(conn, "\x05\x02")
		read(1)
		user, password = string(counted()), string(counted())
		_, _ = io.WriteString(conn, "\x01\x00")
	} else {
		_, _ = io.WriteString(conn, "\x05\x00")
	}
	switch read(4)[3] {
	case 1:
		host = net.IP(read(4)).String()
	case 4:
		host = net.IP(read(16)).String()
	default:
		host = string(counted())
	}
	target := net.JoinHostPort(host, strconv.Itoa(int(binary.BigEndian.Uint16(read(2)))))
	p.note(user, password, "CONNECT", target)
	p.splice(conn, target, "\x05\x00\x00\x01\x00\x00\x00\x00\x00\x00", "\x05\x02\x00\x01")
}

func (p *fakeProxy) splice(client net.Conn, target, granted, refused string) {
	defer client.Close()
	server, err := p.onward.DialContext(context.Background(), "tcp", target)
	if err != nil {
		_, _ = io.WriteString(client, refused)
		return
	}
	_, _ = io.WriteString(client, granted)
	go func() {
		_, _ = io.Copy(server, client)
		server.Close()
	}()
	_, _ = io.Copy(client, server)
}
