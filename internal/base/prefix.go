package base

import "bytes"

// PrefixRule says which prefix of a key goes into a filter beside the key: its first
// Count bytes or, if Delimited, all up to and including its Count'th Separator.
// The zero rule gives no key a prefix.
//
// Every key that begins with a key's prefix has that same prefix, which is what lets
// a filter answer for a whole range.
type PrefixRule struct {
	Count     int
	Separator byte
	Delimited bool
}

// Of returns the prefix of key, or nil if it has none.
func (r PrefixRule) Of(key []byte) []byte {
	if r.Count <= 0 || r.Count > len(key) {
		return nil
	}
	if !r.Delimited {
		return key[:r.Count]
	}
	end := 0
	for range r.Count {
		i := bytes.IndexByte(key[end:], r.Separator)
		if i < 0 {
			return nil
		}
		end += i + 1
	}
	return key[:end]
}

// OfRange returns the prefix that every key in span has, or nil.
func (r PrefixRule) OfRange(span Range) []byte {
	prefix := r.Of(span.Start)
	if prefix == nil || span.End == nil {
		return nil
	}
	if bytes.HasPrefix(span.End, prefix) {
		return prefix
	}
	// The end must be PrefixEnd(prefix), which is not built here because that allocates.
	last := len(span.End) - 1
	if last >= 0 && last < len(prefix) && SharedLen(prefix, span.End) == last && span.End[last] == prefix[last]+1 &&
		bytes.Count(prefix[last+1:], []byte{0xFF}) == len(prefix)-last-1 {
		return prefix
	}
	return nil
}

// PrefixRule appends a rule.
func (e *Encoder) PrefixRule(r PrefixRule) {
	e.Size(int64(r.Count))
	if r.Delimited {
		e.Size(1 + int64(r.Separator))
	} else {
		e.Size(0)
	}
}

// PrefixRule reads a rule.
func (d *Decoder) PrefixRule() PrefixRule {
	r := PrefixRule{Count: int(d.UpTo(MaxKeySize))}
	if separator := d.UpTo(256); separator > 0 {
		r.Separator, r.Delimited = byte(separator-1), true
	}
	return r
}
