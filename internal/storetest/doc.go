// Package storetest holds what the store's test suites share: ways to open and fill a store,
// a model of its content, and assertions. The suites are the packages below it, and
// docs/testing.md says what each proves. They import this package with a dot.
package storetest
