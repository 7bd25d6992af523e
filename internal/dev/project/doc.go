// Package project has only tests, which check the repository as a whole: that the docs'
// snippets compile and their links resolve, that imports point one way, and that the library
// brings its users few dependencies.
package project
