package probes_test

import "testing"

// awkwardPassword has every character that ends a part of a URL.
const awkwardPassword = "p@ss/w:rd#%?+ x"

// checkPrintedTargets checks how each target is named in the output, which shows the defaults that it got.
func checkPrintedTargets(t *testing.T, printed map[string]string) {
	t.Helper()
	for target, want := range printed {
		if got := probe(t, "%s", target).describe().Target; got != want {
			t.Errorf("%s is %s, want %s", target, got, want)
		}
	}
}
