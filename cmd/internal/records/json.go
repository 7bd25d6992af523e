package records

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
)

// maxNameSize bounds the name of a field, and the text of an expiry.
const maxNameSize = 64 << 10

// A jsonField is a member of an object that goes into the record.
type jsonField struct {
	name, base64Name []byte // empty if not wanted
	limit            int    // of its text
	tooLong          error

	// As found in the current object.
	text   []byte
	first  int // the first byte of its JSON, which tells the type; 0 if absent
	base64 bool
}

// A jsonParser reads a sequence of objects: one a line, spread over several
// lines, or as the elements of an array.
type jsonParser struct {
	jsonText
	opts               *ReadOptions
	key, value, expiry jsonField
	name, scratch      []byte
	objects            int64
	inArray            bool
	sawExpiry          bool // the field that was asked for
	droppedExpiry      bool // a field "expiry" that was not
}

func newJSONParser(src *source, o *ReadOptions) *jsonParser {
	p := &jsonParser{
		jsonText: jsonText{src},
		opts:     o,
		key:      jsonField{name: []byte(cmp.Or(o.Key, keyName)), limit: o.textLimit(o.MaxKey), tooLong: o.keyTooLong()},
		value:    jsonField{name: []byte(o.Value), limit: o.textLimit(o.MaxValue), tooLong: o.valueTooLong()},
		expiry:   jsonField{name: []byte(o.Expiry), limit: maxNameSize, tooLong: errors.New("the expiry is too long to be a time")},
	}
	if o.exported() {
		p.value.name = []byte(valueName)
		p.expiry.name = []byte(cmp.Or(o.Expiry, expiryName))
		p.key.base64Name = []byte(keyName + base64Suffix)
		p.value.base64Name = []byte(valueName + base64Suffix)
	}
	return p
}

func (p *jsonParser) notes() []string {
	if p.droppedExpiry && p.opts.Expiry == "" && !p.opts.wholeRow() {
		return []string{unusedExpiry}
	}
	return nil
}

func (p *jsonParser) next(rec *Record) (int64, error) {
	if p.opts.exported() && p.plainLine(rec) {
		return p.line - 1, p.opts.decode(rec, nil)
	}
	if err := p.seekObject(); err != nil {
		return p.line, err
	}
	line := p.line
	if p.opts.wholeRow() {
		p.startCapture(p.opts.MaxValue)
	}
	if err := p.object(); err != nil {
		return line, err
	}
	p.objects++
	p.sawExpiry = p.sawExpiry || p.expiry.first != 0
	err := p.fill(rec)
	if err == nil && p.peek() == '\n' { // so that the next line can be a plain one
		p.endLine()
	}
	return line, err
}

// plainLine is a short cut for most lines of an export: those with no escape
// and no expiry. It takes one that lies whole in the window, without a copy.
func (p *jsonParser) plainLine(rec *Record) bool {
	const start, middle, end = `{"` + keyName + `":"`, `","` + valueName + `":"`, "\"}\n"
	rest, ok := bytes.CutPrefix(p.buf[p.pos:], []byte(start))
	if !ok {
		return false
	}
	key := rest[:plainSpan(rest)]
	if rest, ok = bytes.CutPrefix(rest[len(key):], []byte(middle)); !ok {
		return false
	}
	value := rest[:plainSpan(rest)]
	if rest, ok = bytes.CutPrefix(rest[len(value):], []byte(end)); ok {
		rec.Key, rec.Value = key, value
		p.pos = len(p.buf) - len(rest)
		p.line++
		p.objects++
	}
	return ok
}

// seekObject skips the white space, commas and brackets between objects.
func (p *jsonParser) seekObject() error {
	for {
		switch c := p.skipSpace(); {
		case c == '{':
			return nil
		case c == eof && p.inArray:
			return errors.New("the JSON array is not closed; the file may be cut short")
		case c == eof && p.opts.Expiry != "" && p.objects > 0 && !p.sawExpiry:
			return fmt.Errorf("no object has the field %s that --expiry names", excerpt(p.opts.Expiry))
		case c == eof:
			return io.EOF
		case c == '[' && !p.inArray, c == ']' && p.inArray:
			p.inArray = !p.inArray
		case c != ',':
			return p.unexpected("an object")
		}
		p.pos++
	}
}

func (p *jsonParser) object() error {
	p.key.first, p.value.first, p.expiry.first = 0, 0, 0
	p.expiry.text = p.expiry.text[:0]
	p.pos++
	for more := p.skipSpace() != '}'; more; more = p.skipSpace() == ',' && p.accept(',') {
		if err := p.member(); err != nil {
			return err
		}
	}
	return p.expect('}', "a comma or }")
}

func (p *jsonParser) member() (err error) {
	if err := p.expect('"', "a field's name in double quotes"); err != nil {
		return err
	}
	if p.name, err = p.unquote(p.name[:0], maxNameSize); err != nil {
		return orTooLong(err, errors.New("the name of a field is too long"))
	}
	if err := p.expect(':', "a colon"); err != nil {
		return err
	}
	f, isBase64 := p.wanted()
	switch {
	case f == nil && p.opts.exported():
		return fmt.Errorf("the field %s is not key, value or expiry; name the key's field with --key, and the value's with --value", excerpt(p.name))
	case f == nil:
		p.droppedExpiry = p.droppedExpiry || string(p.name) == expiryName
		if p.scratch, err = p.text(p.scratch, p.opts.MaxValue); err != nil {
			return orTooLong(err, p.value.tooLong)
		}
		return nil
	case f.first != 0:
		return fmt.Errorf("the object has more than one field %s", excerpt(f.name))
	}
	limit := f.limit
	if isBase64 {
		limit = base64.StdEncoding.EncodedLen(limit)
	}
	f.first = p.skipSpace()
	f.base64 = isBase64
	if f.text, err = p.text(f.text, limit); err != nil {
		return orTooLong(err, f.tooLong)
	}
	return nil
}

// orTooLong replaces errTooLong by the error that says what was too long.
func orTooLong(err, tooLong error) error {
	if errors.Is(err, errTooLong) {
		return tooLong
	}
	return err
}

// wanted returns the field that the current name stands for, if any.
func (p *jsonParser) wanted() (f *jsonField, isBase64 bool) {
	for _, f := range [...]*jsonField{&p.key, &p.value, &p.expiry} {
		if len(f.name) > 0 && bytes.EqualFold(p.name, f.name) {
			return f, false
		}
		if len(p.name) == len(f.base64Name) && len(p.name) > 0 && bytes.EqualFold(p.name, f.base64Name) {
			return f, true
		}
	}
	return nil, false
}

// text returns, in buf, the content of a string or the spelling of any other value.
func (p *jsonParser) text(buf []byte, limit int) ([]byte, error) {
	if p.skipSpace() == '"' {
		p.pos++
		return p.unquote(buf[:0], limit)
	}
	return p.literal(buf, limit)
}

func (p *jsonParser) fill(rec *Record) (err error) {
	if c := p.key.first; c == 'n' || c == '{' || c == '[' {
		return fmt.Errorf("the key is %s; it must be a string or a number", excerpt(p.key.text))
	}
	if rec.Key, err = p.key.content("--key"); err != nil {
		return err
	}
	switch {
	case p.opts.wholeRow():
		rec.Value = p.stopCapture()
	case bytes.EqualFold(p.key.name, p.value.name):
		p.value.text = append(p.value.text[:0], rec.Key...)
		rec.Value = p.value.text
	default:
		if rec.Value, err = p.value.content("--value"); err != nil {
			return err
		}
	}
	if p.expiry.first == 'n' {
		return p.opts.decode(rec, nil)
	}
	return p.opts.decode(rec, p.expiry.text)
}

func (f *jsonField) content(flag string) ([]byte, error) {
	if f.first == 0 {
		return nil, fmt.Errorf("the object has no field %s; %s names another", excerpt(f.name), flag)
	}
	if !f.base64 {
		return f.text, nil
	}
	// Decoding in place is safe: the output never catches up with the input.
	n, err := base64.StdEncoding.Decode(f.text, f.text)
	if err != nil || f.first != '"' {
		return nil, fmt.Errorf("the field %s is not a string of padded, standard base64", excerpt(f.base64Name))
	}
	return f.text[:n], nil
}
