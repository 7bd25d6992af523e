package records

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"strconv"
	"time"
)

func (o *ReadOptions) keyTooLong() error {
	return fmt.Errorf("the key is longer than the store's limit of %d bytes", o.MaxKey)
}

func (o *ReadOptions) valueTooLong() error {
	return fmt.Errorf("the value is longer than the store's limit of %d bytes", o.MaxValue)
}

// hexLen is the most text that n bytes take in hexadecimal.
func hexLen(n int) int { return len("0x") + 2*n }

// textLimit is the most text that a key or value of n bytes takes.
func (o *ReadOptions) textLimit(n int) int {
	if o.Hex == HexOn {
		return hexLen(n)
	}
	return n
}

// unhex decodes text in place, with or without a leading 0x.
func unhex(text []byte, what string) ([]byte, error) {
	digits := bytes.TrimPrefix(text, []byte("0x"))
	n, err := hex.Decode(digits, digits)
	if bad, ok := errors.AsType[hex.InvalidByteError](err); ok {
		return nil, fmt.Errorf("the %s is not hexadecimal: it holds %q", what, []byte{byte(bad)})
	} else if err != nil {
		return nil, fmt.Errorf("the %s has an odd number of hexadecimal digits", what)
	}
	return digits[:n], nil
}

// decode finishes a record whose key and value are still the text of fields.
func (o *ReadOptions) decode(rec *Record, expiry []byte) (err error) {
	if o.Hex == HexOn {
		if rec.Key, err = unhex(rec.Key, keyName); err == nil && !o.wholeRow() {
			rec.Value, err = unhex(rec.Value, valueName)
		}
	}
	if expiry = bytes.TrimSpace(expiry); err == nil && len(expiry) > 0 {
		rec.Expiry, err = ParseTime(expiry)
	}
	return err
}

// ParseTime reads an RFC 3339 time, or one of its common respellings. It wants
// a zone, because the same file must give the same store on any machine.
func ParseTime(text []byte) (time.Time, error) {
	var t time.Time
	if t.UnmarshalText(text) == nil {
		return t, nil
	}
	// Package time parses only years of four digits. The calendar repeats every
	// 400 years, so parse a year at the same place in that cycle and add the difference.
	const cycle = 400
	if digits, rest, _ := bytes.Cut(text, []byte("-")); len(digits) > 4 {
		year, err := strconv.ParseUint(string(digits), 10, 29)
		if like := 2000 + int(year)%cycle; err == nil && t.UnmarshalText(fmt.Appendf(nil, "%d-%s", like, rest)) == nil {
			return t.AddDate(int(year)-like, 0, 0), nil
		}
	}
	spelt := string(bytes.Replace(bytes.ToUpper(text), []byte(" "), []byte("T"), 1))
	for _, zone := range []string{"Z07:00", "Z0700", "Z07", " Z07:00", " Z0700", " UTC"} {
		if t, err := time.Parse("2006-01-02T15:04:05"+zone, spelt); err == nil {
			return t, nil
		}
	}
	return time.Time{}, fmt.Errorf("the expiry %s is not a time with a zone, such as 2030-01-31T12:00:00Z", excerpt(text))
}
