package project

import (
	"fmt"
	"io/fs"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
)

var (
	codeSpan  = regexp.MustCompile("`[^`]*`")
	link      = regexp.MustCompile(`(?:\]\(|^\[[^\]^]+\]: +|(?:src|href)=")([^\s)"]+)`)
	heading   = regexp.MustCompile(`^#+ +(.*)`)
	notInSlug = regexp.MustCompile(`\]\([^)]*\)|[^\pL\pN _-]`)
)

// anchors returns the names that GitHub gives to a page's headings.
func anchors(text string) []string {
	var names []string
	prose, _ := splitPage("", text)
	seen := map[string]int{}
	for _, line := range prose {
		if m := heading.FindStringSubmatch(line); m != nil {
			name := strings.ReplaceAll(notInSlug.ReplaceAllString(strings.ToLower(m[1]), ""), " ", "-")
			if seen[name]++; seen[name] > 1 {
				name = fmt.Sprint(name, "-", seen[name]-1)
			}
			names = append(names, name)
		}
	}
	return names
}

func resolves(fsys fs.FS, page, target string) bool {
	u, err := url.Parse(target)
	if err != nil || u.IsAbs() {
		return err == nil
	}
	if u.Path != "" {
		page = path.Join(path.Dir(page), u.Path)
	}
	if u.Fragment == "" || path.Ext(page) != ".md" {
		_, err := fs.Stat(fsys, page)
		return err == nil
	}
	text, err := fs.ReadFile(fsys, page)
	return err == nil && slices.Contains(anchors(string(text)), u.Fragment)
}

func brokenLinks(fsys fs.FS, page, text string) (broken []string) {
	prose, _ := splitPage(page, text)
	for i, line := range prose {
		for _, m := range link.FindAllStringSubmatch(codeSpan.ReplaceAllString(line, ""), -1) {
			if !resolves(fsys, page, m[1]) {
				broken = append(broken, fmt.Sprintf("%s:%d: %s", page, i+1, m[1]))
			}
		}
	}
	return broken
}

func TestRelativeLinksResolve(t *testing.T) {
	for _, page := range find(t, "*.md") {
		for _, broken := range brokenLinks(repo, page, read(t, page)) {
			t.Errorf("%s leads nowhere", broken)
		}
	}
}

func TestBrokenLinksAreFound(t *testing.T) {
	fsys := fstest.MapFS{"b.md": {Data: []byte("# The `Get` call, twice\n```sh\n# comment\n```\n")}}
	const page = "[a](../b.md#the-get-call-twice) [b](https://example.com/x) `f[T](x)`\n" +
		"```go\nf[T](x)\n```\n" +
		"[c](b.md) ![d](../b.md#comment)\n"
	want := []string{"docs/a.md:5: b.md", "docs/a.md:5: ../b.md#comment"}
	if got := brokenLinks(fsys, "docs/a.md", page); !slices.Equal(got, want) {
		t.Errorf("broken links = %q, want %q", got, want)
	}
}
