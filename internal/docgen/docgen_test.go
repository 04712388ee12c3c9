package main

import (
	"os"
	"path/filepath"
	"testing"
)

func TestGeneratedFilesAreCurrent(t *testing.T) {
	files, err := generate("../..")
	if err != nil {
		t.Fatal(err)
	}
	for path, want := range files {
		if got, _ := os.ReadFile(filepath.Join("../..", path)); string(got) != want {
			t.Errorf("%s is out of date; run go generate ./internal/docgen", path)
		}
	}
}
