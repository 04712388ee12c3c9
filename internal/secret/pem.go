package secret

import "bytes"

// TidyPEM undoes what editors and shells do to PEM, where encoding/pem would
// silently skip the block: UTF-16, byte order marks, indentation, and files
// joined without a line break.
func TidyPEM(content []byte) []byte {
	content = bytes.ReplaceAll(content, []byte{0}, nil) // PEM is ASCII, so this decodes UTF-16
	content = bytes.ReplaceAll(content, []byte("-----BEGIN"), []byte("\n-----BEGIN"))
	var tidy []byte
	for line := range bytes.Lines(content) {
		line = bytes.Trim(line, " \t\r\n\ufeff\ufffd")
		tidy = append(append(tidy, line...), '\n')
	}
	return tidy
}
