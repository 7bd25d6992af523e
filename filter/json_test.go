package filter_test

import (
	"encoding/json"
	"errors"
	"reflect"
	"testing"

	"github.com/winnow/winnow/filter"
)

// holding returns a pointer to a struct whose one field, Seen, is a copy of value.
func holding(value reflect.Value) reflect.Value {
	holder := reflect.New(reflect.StructOf([]reflect.StructField{{Name: "Seen", Type: value.Type()}}))
	holder.Elem().Field(0).Set(value)
	return holder
}

// The struct is passed by value, and then encoding/json cannot take the address of a field.
func TestAFilterInAStructSurvivesJSON(t *testing.T) {
	forKinds(t, allKinds, func(t *testing.T, k kind) {
		original := k.filled(vectorKeys)
		pointer := reflect.ValueOf(unwrap(original))
		for _, field := range []reflect.Value{pointer, pointer.Elem()} {
			text := must(json.Marshal(holding(field).Elem().Interface()))
			decoded := k.zero()
			if err := json.Unmarshal(text, holding(reflect.ValueOf(unwrap(decoded))).Interface()); err != nil {
				t.Fatal(err)
			}
			if !sameBits(decoded, original) {
				t.Errorf("a field of type %v came back as another filter, from %.40s", field.Type(), text)
			}
		}
	})
}

func TestJSONThatHoldsNoFilterIsRefused(t *testing.T) {
	forKinds(t, allKinds, func(t *testing.T, k kind) {
		s := k.filled(10)
		if err := json.Unmarshal([]byte(`{}`), unwrap(s)); err == nil {
			t.Error("{} was taken for a filter")
		}
		for _, text := range []string{`""`, `"not base64"`, `"V05CRg=="`} {
			if err := json.Unmarshal([]byte(text), unwrap(s)); !errors.Is(err, filter.ErrCorrupt) {
				t.Errorf("%s: %v", text, err)
			}
		}
		if !sameBits(s, k.filled(10)) {
			t.Error("a failed decoding changed the filter")
		}
		if _, err := json.Marshal(unwrap(k.zero())); !k.isKeyed() && !errors.Is(err, filter.ErrInvalid) {
			t.Errorf("the zero value: %v", err)
		}
	})
}
