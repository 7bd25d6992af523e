// Package keyfile reads an encryption key as people keep one in a file or a variable.
//
// Each form has a length of its own, so none is guessed. No error quotes any of its input.
package keyfile

import (
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/winnow/winnow/internal/crypt"
)

// maxSize is far more than a key takes in any encoding. It keeps a device from being read for ever.
const maxSize = 4 << 10

const forms = "a key is 64 hexadecimal digits or 44 characters of base64"

// Read returns the key in a file, which holds its 32 bytes and nothing else, or text for ParseText. Its
// error names the flag that gave the path, and not a path that no file has, since that may be the key itself.
func Read(flag, path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("the file that --%s names cannot be read: %s", flag, errors.Unwrap(err).Error())
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxSize+1))
	if err != nil {
		return nil, err
	}
	key, err := parseFile(data)
	if err != nil {
		return nil, fmt.Errorf("%s %w, or a file of exactly 32 bytes", path, err)
	}
	return key, nil
}

func parseFile(data []byte) ([]byte, error) {
	switch {
	case len(data) == crypt.KeySize:
		return data, nil
	case len(data) > maxSize:
		return nil, errors.New("is far too long; " + forms)
	}
	text, _, _ := transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), data) // it replaces what is no text
	return ParseText(string(text))
}

// ParseText returns the key that text spells, with any white space around or within it. Its error goes on
// from the name of where the text was.
func ParseText(text string) (key []byte, err error) {
	text = strings.Join(strings.Fields(text), "")
	switch {
	case text == "":
		return nil, errors.New("is empty; " + forms)
	case strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' }):
		return nil, errors.New("has more than ASCII text; " + forms)
	case len(text) == hex.EncodedLen(crypt.KeySize):
		if key, err = hex.DecodeString(text); err != nil {
			return nil, errors.New("has 64 characters, not all of them hexadecimal digits; " + forms)
		}
		return key, nil
	case len(text) == base64.StdEncoding.EncodedLen(crypt.KeySize):
		for _, encoding := range []*base64.Encoding{base64.StdEncoding, base64.URLEncoding} {
			if key, err = encoding.DecodeString(text); err == nil && len(key) == crypt.KeySize {
				return key, nil
			}
		}
		return nil, errors.New("has 44 characters that are not the base64 of 32 bytes; " + forms)
	}
	return nil, fmt.Errorf("has %d characters besides white space; %s", len(text), forms)
}
