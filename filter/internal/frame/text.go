package frame

import (
	"encoding"
	"encoding/base64"
)

// MarshalText returns the encoding of f in base64.
//
// Each kind calls it from a method with a value receiver. With a pointer receiver,
// encoding/json would write {} for a filter in a struct that is passed by value.
func MarshalText(f encoding.BinaryMarshaler) ([]byte, error) {
	data, err := f.MarshalBinary()
	if err != nil {
		return nil, err
	}
	return base64.StdEncoding.AppendEncode(nil, data), nil
}

// UnmarshalText decodes into f what MarshalText returned.
func UnmarshalText(f encoding.BinaryUnmarshaler, text []byte) error {
	data, err := base64.StdEncoding.AppendDecode(nil, text)
	if err != nil {
		return Corruptf("%v", err)
	}
	return f.UnmarshalBinary(data)
}
