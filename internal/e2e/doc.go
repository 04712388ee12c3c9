// Package e2e tests the built binary as its users meet it. It has no code of its own.
package e2e
