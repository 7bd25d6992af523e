//go:build !unix

package cli

import "io/fs"

func groupOf(fs.FileInfo) int { return 0 }
