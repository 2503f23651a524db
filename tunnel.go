package safehttp

import (
	"bufio"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"

	xproxy "golang.org/x/net/proxy"
)

// maxProxyReply bounds a proxy's answer to CONNECT.
const maxProxyReply = 64 << 10

var errProxyCredentials = errors.New("the proxy answered CONNECT with status 407: it wants other credentials")

// dialProxy connects to a proxy. Its name goes to Base.DialContext unresolved,
// so that another guard there can vet it.
func (g *guard) dialProxy(ctx context.Context, proxy *url.URL) (net.Conn, error) {
	conn, err := g.socket(ctx, "tcp", proxy.Host)
	if err != nil || proxy.Scheme != "https" {
		return conn, err
	}
	config := g.base.TLSClientConfig.Clone()
	config.ServerName, config.NextProtos = proxy.Hostname(), nil
	tlsConn := tls.Client(conn, config)
	if err := tlsConn.HandshakeContext(ctx); err != nil {
		_ = conn.Close()
		return nil, err
	}
	return tlsConn, nil
}

// tunnel returns a connection to address through proxy.
func (g *guard) tunnel(ctx context.Context, proxy *url.URL, address string) (net.Conn, error) {
	conn, err := g.dialProxy(ctx, proxy)
	if err != nil {
		return nil, &net.OpError{Op: "proxyconnect", Net: "tcp", Err: err} // as net/http has it
	}
	stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
	if isHTTP(proxy.Scheme) {
		err = g.httpConnect(ctx, conn, proxy, address)
	} else {
		err = socksConnect(conn, proxy, address)
	}
	if !stop() {
		return nil, &net.OpError{Op: "proxyconnect", Net: "tcp", Err: ctx.Err()}
	}
	if err != nil {
		_ = conn.Close()
		return nil, g.tunnelError(err)
	}
	return conn, nil
}

func (g *guard) tunnelError(cause error) *Error {
	hint := "check the proxy's rules and credentials"
	if g.proxyMode == ProxyPinned {
		hint += "; if it refuses tunnels by address or to port 80, set Transport.ProxyMode to InsecureProxyByName, " +
			"or to InsecureProxyResolves if only the proxy has DNS"
	}
	return &Error{Reason: ReasonProxy, Message: "the proxy did not open a tunnel", Hint: hint, Err: cause}
}

func (g *guard) httpConnect(ctx context.Context, conn net.Conn, proxy *url.URL, address string) (err error) {
	header := g.base.ProxyConnectHeader
	if get := g.base.GetProxyConnectHeader; get != nil {
		if header, err = get(ctx, proxy, address); err != nil {
			return err
		}
	}
	req := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: address}, Host: address, Header: http.Header{}}
	maps.Copy(req.Header, header)
	if user := proxy.User; user != nil {
		password, _ := user.Password()
		req.Header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password)))
	}
	if err := req.Write(conn); err != nil {
		return err
	}

	reply := bufio.NewReader(io.LimitReader(conn, maxProxyReply))
	resp, err := http.ReadResponse(reply, req) //nolint:bodyclose // The body is the tunnel, and Close would drain it.
	if err != nil {
		return err
	}
	if hook := g.base.OnProxyConnectResponse; hook != nil {
		if err := hook(ctx, proxy, req, resp); err != nil {
			return err
		}
	}
	switch {
	case resp.StatusCode == http.StatusProxyAuthRequired:
		return errProxyCredentials
	case resp.StatusCode/100 != 2:
		return fmt.Errorf("the proxy answered CONNECT with status %d", resp.StatusCode)
	case reply.Buffered() > 0: // In HTTP and TLS, the client speaks first.
		return errors.New("the proxy sent data after its answer to CONNECT")
	}
	return nil
}

func socksConnect(conn net.Conn, proxy *url.URL, address string) error {
	var auth *xproxy.Auth
	if user := proxy.User; user != nil {
		password, _ := user.Password()
		auth = &xproxy.Auth{User: user.Username(), Password: password}
	}
	socks, err := xproxy.SOCKS5("tcp", proxy.Host, auth, dialed{conn})
	if err == nil {
		_, err = socks.Dial("tcp", address)
	}
	return err
}

// dialed is a dialer whose connection is already made.
type dialed struct{ conn net.Conn }

func (d dialed) Dial(_, _ string) (net.Conn, error) { return d.conn, nil }
