// Package incidents holds only tests. Each rebuilds a public incident with real
// servers, shows the failure, and then runs the binary with the configuration
// from the incident's page in docs/recipes.
package incidents
