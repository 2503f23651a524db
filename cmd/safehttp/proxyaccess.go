package main

import (
	"crypto/sha256"
	"crypto/subtle"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
)

// No flag takes the token itself, since any user can read a process's arguments.
const tokenVariable = "SAFEHTTP_PROXY_TOKEN" //nolint:gosec // It is the variable's name.

// Nothing slows a client that guesses, so a token must be too long to guess.
const minTokenLength, maxTokenLength = 16, 4096

// accessFlags say who may use the proxy.
type accessFlags struct {
	tokenFile, certFile, keyFile, clientCAFile string
}

func (f *accessFlags) register(flags *commandLine) {
	flags.fileVar(&f.tokenFile, "token-file", "require the token in this `file`, as a proxy password or a Bearer token")
	flags.fileVar(&f.certFile, "tls-cert", "serve TLS with the certificate chain in this PEM `file`")
	flags.fileVar(&f.keyFile, "tls-key", "the PEM `file` with the key for -tls-cert")
	flags.fileVar(&f.clientCAFile, "client-ca", "require a client certificate from an authority in this PEM `file`")
}

func (f *accessFlags) load() (a *access, err error) {
	a = new(access)
	if a.tokenHash, err = f.loadTokenHash(); err != nil {
		return nil, err
	}
	if a.tls, err = f.loadTLS(); err != nil {
		return nil, err
	}
	return a, nil
}

// loadTokenHash returns nil if there is no token. Its errors never quote one.
func (f *accessFlags) loadTokenHash() ([]byte, error) {
	source := tokenVariable
	token, given := os.LookupEnv(tokenVariable)
	if f.tokenFile != "" {
		source, given = "-token-file", true
		var err error
		if token, err = readToken(f.tokenFile); err != nil {
			return nil, fmt.Errorf("-token-file: %w", err)
		}
	}
	if !given {
		return nil, nil
	}
	token = strings.TrimSpace(token)
	isInvisible := func(r rune) bool { return r <= ' ' || r > '~' }
	if len(token) < minTokenLength || len(token) > maxTokenLength || strings.ContainsFunc(token, isInvisible) {
		return nil, fmt.Errorf("%s: a token is one word of %d to %d ASCII characters, such as the output of \"openssl rand -hex 16\"",
			source, minTokenLength, maxTokenLength)
	}
	hash := sha256.Sum256([]byte(token))
	return hash[:], nil
}

func readToken(path string) (string, error) {
	file, err := os.Open(path) //nolint:gosec // The user names the file.
	if pathErr, ok := errors.AsType[*os.PathError](err); ok {
		return "", pathErr.Err // The "path" may be the token, given by mistake.
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, 2*maxTokenLength))
	return strings.TrimPrefix(string(text), "\ufeff"), err
}

// loadTLS returns nil if the proxy is not to serve TLS. It does not offer
// HTTP/2, whose connections cannot become tunnels.
func (f *accessFlags) loadTLS() (*tls.Config, error) {
	if f.certFile == "" && f.keyFile == "" && f.clientCAFile == "" {
		return nil, nil
	}
	if f.certFile == "" || f.keyFile == "" {
		return nil, errors.New("to serve TLS or use -client-ca, give both -tls-cert and -tls-key")
	}
	certificate, err := tls.LoadX509KeyPair(f.certFile, f.keyFile)
	if err != nil {
		return nil, fmt.Errorf("-tls-cert and -tls-key: %w", err)
	}
	config := &tls.Config{Certificates: []tls.Certificate{certificate}}
	if f.clientCAFile == "" {
		return config, nil
	}

	authorities, err := os.ReadFile(f.clientCAFile)
	if err != nil {
		return nil, fmt.Errorf("-client-ca: %w", err)
	}
	config.ClientAuth, config.ClientCAs = tls.RequireAndVerifyClientCert, x509.NewCertPool()
	if !config.ClientCAs.AppendCertsFromPEM(authorities) {
		return nil, fmt.Errorf("-client-ca: %s holds no PEM certificate", f.clientCAFile)
	}
	return config, nil
}

// access is what a client must show. Where there are both a token and an authority, it needs both.
type access struct {
	tokenHash []byte      // nil: no token
	tls       *tls.Config // nil: no TLS
}

func (a *access) isRestricted() bool {
	return a.tokenHash != nil || a.tls != nil && a.tls.ClientCAs != nil
}

// admits checks the token. The TLS handshake has checked the certificate.
func (a *access) admits(r *http.Request) bool {
	if a.tokenHash == nil {
		return true
	}
	hash := sha256.Sum256([]byte(offeredToken(r.Header.Get("Proxy-Authorization"))))
	return subtle.ConstantTimeCompare(hash[:], a.tokenHash) == 1
}

// offeredToken returns a Bearer token, or what http://any:TOKEN@proxy or
// http://TOKEN@proxy makes a client send.
func offeredToken(credentials string) string {
	if scheme, token, _ := strings.Cut(credentials, " "); strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(token)
	}
	login := http.Request{Header: http.Header{"Authorization": {credentials}}}
	user, password, _ := login.BasicAuth()
	if password == "" {
		return user
	}
	return password
}
