package testserver

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"testing"
	"time"
)

// Certificate is a certificate and its key, also as PEM files.
type Certificate struct {
	CertFile, KeyFile string
	TLS               tls.Certificate
}

// CA signs certificates for one test.
type CA struct {
	Certificate
	t testing.TB
}

// NewCA makes an authority that nothing else trusts.
func NewCA(t testing.TB) *CA {
	t.Helper()
	ca := &CA{t: t}
	ca.Certificate = ca.Sign(&x509.Certificate{
		Subject: pkix.Name{CommonName: "test CA " + rand.Text()[:8]}, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	})
	return ca
}

// Server issues a certificate for the names and addresses, by default those of loopback. It serves as a client's too.
func (ca *CA) Server(hosts ...string) Certificate {
	ca.t.Helper()
	if len(hosts) == 0 {
		hosts = []string{"localhost", "127.0.0.1", "::1"}
	}
	template := &x509.Certificate{Subject: pkix.Name{CommonName: hosts[0]}}
	for _, host := range hosts {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	return ca.Sign(template)
}

// Client issues a certificate with only a subject.
func (ca *CA) Client(commonName string) Certificate {
	ca.t.Helper()
	return ca.Sign(&x509.Certificate{Subject: pkix.Name{CommonName: commonName}})
}

// Sign issues the template, valid now unless it has dates of its own.
func (ca *CA) Sign(template *x509.Certificate) Certificate {
	t := ca.t
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	Must(t, err)
	if template.NotAfter.IsZero() {
		template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(24*time.Hour)
	}
	parent, signer := template, key
	if !template.IsCA {
		parent, signer = ca.TLS.Leaf, ca.TLS.PrivateKey.(*ecdsa.PrivateKey)
		template.KeyUsage = x509.KeyUsageDigitalSignature
		template.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth}
	}
	certDER, err := x509.CreateCertificate(rand.Reader, template, parent, &key.PublicKey, signer)
	Must(t, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	Must(t, err)
	certPEM, keyPEM := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER})
	pair, err := tls.X509KeyPair(certPEM, keyPEM)
	Must(t, err)
	folder := t.TempDir()
	return Certificate{CertFile: WriteFile(t, folder, "cert.pem", string(certPEM)), KeyFile: WriteFile(t, folder, "key.pem", string(keyPEM)), TLS: pair}
}

// Pool holds the CA alone.
func (ca *CA) Pool() *x509.CertPool {
	pool := x509.NewCertPool()
	pool.AddCert(ca.TLS.Leaf)
	return pool
}

// ServerTLS is a server's settings for loopback. With mutual, it demands a client certificate from this CA.
func (ca *CA) ServerTLS(mutual bool) *tls.Config {
	ca.t.Helper()
	config := &tls.Config{Certificates: []tls.Certificate{ca.Server().TLS}}
	if mutual {
		config.ClientAuth, config.ClientCAs = tls.RequireAndVerifyClientCert, ca.Pool()
	}
	return config
}

// ClientSettings is a probe's `tls` value, as inline YAML, that trusts the CA and logs in with client.
func (ca *CA) ClientSettings(client Certificate) string {
	return `{ca: "` + ca.CertFile + `", cert: "` + client.CertFile + `", key: "` + client.KeyFile + `"}`
}
