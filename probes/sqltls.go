package probes

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"

	"waitgate/internal/setting"
)

// sqlTLSMode is how much a database's client insists on TLS, from least to most.
type sqlTLSMode int

const (
	tlsUnspecified sqlTLSMode = iota
	tlsDisabled
	tlsAllowed   // only if the server refuses a plain login
	tlsPreferred // if the server offers it
	tlsRequired  // with any certificate
	tlsVerifyCA  // with a certificate from a trusted CA, for any name
	tlsVerifyFull
)

// sqlTLS is how a database is reached. Its protocol starts plain, and then agrees on TLS.
type sqlTLS struct {
	mode     sqlTLSMode
	settings *tlsSettings
}

// settleSQLTLS combines the `tls` block with the mode and the files that the URL or variables name.
func settleSQLTLS(c *setting.Check, mode sqlTLSMode, given *tlsSettings, named tlsSettings) sqlTLS {
	switch {
	case mode == tlsDisabled:
		if given != nil {
			c.Warnf("tls", "the URL switches TLS off, so the TLS settings go unused here")
		}
		return sqlTLS{mode: mode}
	case given != nil && mode != tlsVerifyCA:
		mode = tlsVerifyFull
	case named.CA != "":
		mode = max(mode, tlsVerifyCA)
	}
	return sqlTLS{cmp.Or(mode, tlsPreferred), mergeTLS(c, given, named)}
}

// config reads the files, so call it before dialling: a database counts the connections that are dropped halfway.
func (s sqlTLS) config(env *Env, host string) (*tls.Config, error) {
	config, err := env.tlsConfig(s.settings, host)
	if err != nil || s.mode == tlsVerifyFull || config.InsecureSkipVerify {
		return config, err
	}
	config.InsecureSkipVerify = true
	if s.mode == tlsVerifyCA {
		config.VerifyConnection = func(state tls.ConnectionState) error { return verifyChain(state.PeerCertificates, config.RootCAs) }
	}
	return config, nil
}

func verifyChain(chain []*x509.Certificate, roots *x509.CertPool) error {
	if len(chain) == 0 {
		return errors.New("tls: the server sent no certificate")
	}
	options := x509.VerifyOptions{Roots: roots, Intermediates: x509.NewCertPool()}
	for _, certificate := range chain[1:] {
		options.Intermediates.AddCert(certificate)
	}
	_, err := chain[0].Verify(options)
	return err
}

func noTLSOffered(switchOff ownText) *Failure {
	return failf(TLS, "TLS: the server does not offer it").withHint("switch TLS on at the server, or put %s in the URL", switchOff)
}
