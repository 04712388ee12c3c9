//go:build unix

package binary

import (
	"bytes"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"go.yaml.in/yaml/v4"

	"waitgate/internal/testserver"
)

// CheckConfiguration fails the test unless text passes both `waitgate validate` and the schema. Each variable is NAME=VALUE.
func CheckConfiguration(t testing.TB, text string, variables ...string) {
	t.Helper()
	validate := Command(t, "validate", "-c", "-")
	validate.Stdin, validate.Env = strings.NewReader(text), append(validate.Env, variables...)
	if output, err := validate.CombinedOutput(); err != nil {
		t.Errorf("validate refuses this configuration:\n%s\n%s", text, output)
	}
	if err := SchemaError(t, text); err != nil {
		t.Errorf("the schema refuses this configuration:\n%s\n%v", text, err)
	}
}

// SchemaError says what `waitgate schema` finds wrong with a configuration.
func SchemaError(t testing.TB, text string) error {
	t.Helper()
	printed, err := Command(t, "schema").Output()
	testserver.Must(t, err)
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(printed))
	testserver.Must(t, err)
	compiler := jsonschema.NewCompiler()
	testserver.Must(t, compiler.AddResource("waitgate.json", document))
	schema, err := compiler.Compile("waitgate.json")
	testserver.Must(t, err)

	var configuration any // the validator takes any document
	testserver.Must(t, yaml.Load([]byte(text), &configuration))
	return schema.Validate(configuration)
}
