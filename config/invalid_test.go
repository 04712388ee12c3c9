package config

import (
	"flag"
	"os"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"
)

var update = flag.Bool("update", false, "rewrite the messages in testdata/invalid.txtar; read the diff afterwards")

// Each case in the archive is a configuration, then its exact messages, each on a line that starts with "#> ".
func TestInvalidConfigurations(t *testing.T) {
	const path, marker = "../testdata/invalid.txtar", "#> "
	archive, err := txtar.ParseFile(path)
	if err != nil {
		t.Fatal(err)
	}
	for i, file := range archive.Files {
		text, _, _ := strings.Cut(string(file.Data), marker)
		cfg, err := loadText(text)
		var messages []string
		if err != nil {
			messages = strings.Split(err.Error(), "\n")
		} else if messages = cfg.Warnings; !strings.HasPrefix(file.Name, "warning") || len(messages) == 0 {
			t.Errorf("%s: it loads, with the warnings %q", file.Name, messages)
		}
		got := marker + strings.Join(messages, "\n"+marker) + "\n"
		if strings.Contains(got, "CANARY") {
			t.Errorf("%s: a secret shows:\n%s", file.Name, got)
		}
		if archive.Files[i].Data = []byte(text + got); !*update && text+got != string(file.Data) {
			t.Errorf("%s: got\n%swant\n%s", file.Name, got, file.Data[len(text):])
		}
	}
	if *update {
		if err := os.WriteFile(path, txtar.Format(archive), 0o644); err != nil {
			t.Fatal(err)
		}
	}
}
