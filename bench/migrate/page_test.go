package migrate

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/winnow/winnow"
)

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func openStore(t *testing.T, dir string) *winnow.DB {
	t.Helper()
	db, err := winnow.Open(dir, nil)
	must(t, err)
	t.Cleanup(func() { must(t, db.Close()) })
	return db
}

func TestThePageShowsTheCodeThatIsTested(t *testing.T) {
	page, err := os.ReadFile("../../docs/migrating.md")
	must(t, err)
	recipes, err := filepath.Glob("*_recipe_test.go")
	if err != nil || len(recipes) == 0 {
		t.Fatal("found no recipe:", err)
	}
	for _, name := range recipes {
		source, err := os.ReadFile(name)
		must(t, err)
		_, code, ok := strings.Cut(string(source), "\n)\n") // after the imports
		if !ok || !strings.Contains(string(page), code+"```\n") {
			t.Errorf("the page does not have the code of %s", name)
		}
	}
}
