package buildinfo

import (
	"runtime/debug"
	"testing"
)

func TestVersionPrefersTheReleaseToTheCommit(t *testing.T) {
	vcs := []debug.BuildSetting{
		{Key: "vcs.revision", Value: "0123456789abcdef0123"},
		{Key: "vcs.modified", Value: "true"},
	}
	for want, info := range map[string]*debug.BuildInfo{
		"v1.2.0":                   {Main: debug.Module{Version: "v1.2.0"}, Settings: vcs},
		"devel-0123456789ab+dirty": {Main: debug.Module{Version: "(devel)"}, Settings: vcs},
		"devel":                    {},
	} {
		if got := version(info); got != want {
			t.Errorf("version = %q, want %q", got, want)
		}
	}
}
