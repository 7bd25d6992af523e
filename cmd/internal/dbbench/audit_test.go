package dbbench

import (
	"errors"
	"strings"
	"testing"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/internal/workload"
)

func TestAuditsNoticeALostWrite(t *testing.T) {
	for _, c := range []struct {
		name, operator, want string
		job                  func(*session) job
	}{
		{"put", putOperator, "did not find", mergeRandom},
		{"sum", addOperator, "do not add up", mergeRandom},
		{"append", appendOperator, "do not add up", mergeRandom},
		{"transactions", "", "set 2 adds up to", randomTransaction},
	} {
		t.Run(c.name, func(t *testing.T) {
			db, err := winnow.Open("", &winnow.Options{InMemory: true, Merge: operatorNamed(c.operator)})
			if err != nil {
				t.Fatal(err)
			}
			defer db.Close()
			cfg := &config{num: 10, mergeKeys: 10, sets: 2, keySize: 16, valueSize: counterSize, operator: c.operator}
			s := &session{
				plan: &plan{config: cfg, keys: workload.CounterKeys(16), home: &home{contents: contents{LargestValue: counterSize}}},
				ctx:  t.Context(), store: &store{db: db}, versions: newVersions(10, 1),
			}
			err = s.store.openSpaces()
			j := c.job(s)
			if j.before != nil {
				err = errors.Join(err, j.before())
			}
			th := s.newThread(0, 100, j.values, s.valueCheck())
			step := j.start(th)
			for range 100 {
				err = errors.Join(err, step())
			}
			if err := errors.Join(err, j.audit([]*thread{th}), db.Delete(th.key)); err != nil {
				t.Fatal("before the write was lost:", err)
			}
			if err := j.audit([]*thread{th}); err == nil || !strings.Contains(err.Error(), c.want) {
				t.Errorf("got %v, want %q", err, c.want)
			}
		})
	}
}
