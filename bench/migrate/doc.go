// Package migrate tests the recipes of docs/migrating.md against the stores that they read.
package migrate
