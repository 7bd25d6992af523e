// Package pipe lets a command clean up when its reader, such as head, stops early.
package pipe
