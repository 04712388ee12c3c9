package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"errors"
	"io/fs"
	"time"
)

// member is a file in an archive. It takes nothing from the builder: no owner, umask or clock.
type member struct {
	name    string
	mode    fs.FileMode
	content []byte
}

// fixedTime is late enough for zip, which cannot say 1970.
var fixedTime = time.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC)

func tarGzip(members []member) ([]byte, error) {
	var packed bytes.Buffer
	compressor := gzip.NewWriter(&packed)
	archive := tar.NewWriter(compressor)
	for _, file := range members {
		err := archive.WriteHeader(&tar.Header{Name: file.name, Mode: int64(file.mode), Size: int64(len(file.content)), ModTime: fixedTime, Format: tar.FormatUSTAR})
		if err != nil {
			return nil, err
		}
		if _, err := archive.Write(file.content); err != nil {
			return nil, err
		}
	}
	err := errors.Join(archive.Close(), compressor.Close())
	return packed.Bytes(), err
}

func zipped(members []member) ([]byte, error) {
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	for _, file := range members {
		header := &zip.FileHeader{Name: file.name, Method: zip.Deflate, Modified: fixedTime}
		header.SetMode(file.mode)
		writer, err := archive.CreateHeader(header)
		if err != nil {
			return nil, err
		}
		if _, err := writer.Write(file.content); err != nil {
			return nil, err
		}
	}
	err := archive.Close()
	return packed.Bytes(), err
}
