package safehttptest

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"net"
	"net/netip"
	"time"
)

// An authority is a network's certificate authority. It signs a certificate for
// any name that a client asks for.
type authority struct {
	key   ed25519.PrivateKey // shared by the authority and every host
	cert  *x509.Certificate
	roots *x509.CertPool
}

func newAuthority() *authority {
	seed := make([]byte, ed25519.SeedSize)
	_, _ = rand.Read(seed)
	a := &authority{key: ed25519.NewKeyFromSeed(seed), roots: x509.NewCertPool()}

	root := certTemplate("safehttptest CA")
	root.IsCA = true
	root.BasicConstraintsValid = true
	root.KeyUsage = x509.KeyUsageCertSign
	der, err := x509.CreateCertificate(rand.Reader, root, root, a.key.Public(), a.key)
	if err == nil {
		a.cert, err = x509.ParseCertificate(der)
	}
	if err != nil {
		panic("safehttptest: " + err.Error()) // The template is fixed, so no input can cause this.
	}
	a.roots.AddCert(a.cert)
	return a
}

// certTemplate returns a certificate to sign. It is valid from 1970, because
// synctest's clock starts in 2000.
func certTemplate(name string) *x509.Certificate {
	return &x509.Certificate{
		Subject:   pkix.Name{CommonName: name},
		NotBefore: time.Unix(0, 0),
		NotAfter:  time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC),
	}
}

// serverConfig returns the TLS configuration for serving a connection to addr.
func (a *authority) serverConfig(addr netip.Addr) *tls.Config {
	config := &tls.Config{
		NextProtos: []string{"h2", "http/1.1"},
		GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
			leaf := certTemplate("safehttptest host")
			leaf.IPAddresses = []net.IP{addr.AsSlice()}
			if hello.ServerName != "" {
				leaf.DNSNames = []string{hello.ServerName}
			}
			der, err := x509.CreateCertificate(rand.Reader, leaf, a.cert, a.key.Public(), a.key)
			return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: a.key}, err
		},
	}
	// As with a real server, a later connection can resume the session.
	config.SetSessionTicketKeys([][32]byte{[32]byte(a.key.Seed())})
	return config
}
