package fallback

import (
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"strings"

	"waitgate/internal/secret"
)

// certificateSubject returns the subject of a PEM file's first certificate, as BOSH
// writes it and NATS matches it: in the certificate's own order, with RFC 4514's escapes.
func certificateSubject(path string) (string, error) {
	content, err := secret.ReadFile(path)
	if err != nil {
		return "", err
	}
	block, rest := pem.Decode(secret.TidyPEM(content))
	for block != nil && block.Type != "CERTIFICATE" {
		block, rest = pem.Decode(rest)
	}
	if block == nil {
		return "", fmt.Errorf("%s holds no PEM certificate", path)
	}
	certificate, err := x509.ParseCertificate(block.Bytes)
	if err != nil {
		return "", fmt.Errorf("%s: %w", path, err)
	}
	if len(certificate.Subject.Names) == 0 {
		return "", fmt.Errorf("the certificate in %s has no subject; give one of its DNS, e-mail or URI names as subject", path)
	}
	var attributes []string
	for _, attribute := range certificate.Subject.Names {
		attributes = append(attributes, formatAttribute(attribute))
	}
	return strings.Join(attributes, ", "), nil
}

func formatAttribute(attribute pkix.AttributeTypeAndValue) string {
	const domainComponent = "0.9.2342.19200300.100.1.25" // NATS has a name for it, and crypto/x509 has none
	if attribute.Type.String() == domainComponent {
		attribute.Type = []int{2, 5, 4, 3}
		return "DC" + strings.TrimPrefix(pkix.RDNSequence{{attribute}}.String(), "CN")
	}
	return pkix.RDNSequence{{attribute}}.String()
}
