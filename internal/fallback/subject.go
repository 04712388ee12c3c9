package fallback

import (
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/pem"
	"fmt"
	"slices"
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
	return natsName(certificate)
}

// attributeNames are the attributes that NATS can compare, by their object identifiers.
func attributeNames() map[string]string {
	return map[string]string{
		"2.5.4.3": "CN", "2.5.4.5": "SERIALNUMBER", "2.5.4.6": "C", "2.5.4.7": "L", "2.5.4.8": "ST", "2.5.4.9": "STREET",
		"2.5.4.10": "O", "2.5.4.11": "OU", "2.5.4.17": "POSTALCODE", "0.9.2342.19200300.100.1.25": "DC",
	}
}

func natsName(certificate *x509.Certificate) (string, error) {
	var sequence pkix.RDNSequence
	if _, err := asn1.Unmarshal(certificate.RawSubject, &sequence); err != nil {
		return "", err
	}
	var parts []string
	for _, set := range sequence {
		var attributes []string
		for _, attribute := range slices.Backward(set) { // the order in which NATS lists them
			name, known := attributeNames()[attribute.Type.String()]
			if !known {
				// With an attribute such as an e-mail address, NATS drops it and looks for exactly this text.
				return certificate.Subject.ToRDNSequence().String(), nil
			}
			attributes = append(attributes, name+"="+escapeValue(attribute))
		}
		parts = append(parts, strings.Join(attributes, "+"))
	}
	return strings.Join(parts, ", "), nil
}

func escapeValue(attribute pkix.AttributeTypeAndValue) string {
	escaped := strings.TrimPrefix(pkix.Name{CommonName: fmt.Sprint(attribute.Value)}.String(), "CN=")
	return strings.ReplaceAll(escaped, "=", `\=`) // the standard allows it bare, but NATS's parser does not
}
