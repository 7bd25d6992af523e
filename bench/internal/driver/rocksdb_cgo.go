//go:build rocksdb

package driver

/*
#cgo LDFLAGS: -lrocksdb
#cgo noescape client_get
#cgo nocallback client_get
#cgo noescape client_put
#cgo nocallback client_put
#cgo nocallback empty_call
#include "rocksdb.h"
*/
import "C"

import (
	"encoding/binary"
	"fmt"
	"os"
	"slices"
	"strings"
	"unsafe"
)

func init() {
	optional = append(optional, Engine{Name: "rocksdb", Version: rocksVersion(), Open: openRocksDB})
}

// rocksVersion reads the name of the loaded library, since the C API does not tell its version.
func rocksVersion() string {
	mappings, _ := os.ReadFile("/proc/self/maps") // without it the version is left out
	_, rest, found := strings.Cut(string(mappings), "librocksdb.so.")
	if !found {
		return ""
	}
	version, _, _ := strings.Cut(rest, "\n")
	return "v" + version
}

// rocksSettings leaves filters and indexes outside the cache, where they are fastest.
const rocksSettings = "create_if_missing=true;max_background_jobs=4;compression=kLZ4Compression;" +
	"write_buffer_size=%d;max_write_buffer_number=2;max_bytes_for_level_base=%d;" +
	"memtable_whole_key_filtering=true;memtable_prefix_bloom_size_ratio=0.02;" +
	"block_based_table_factory={block_cache=%d;filter_policy=bloomfilter:%d;" +
	"data_block_index_type=kDataBlockBinaryAndHash}"

type rocksStore struct{ store C.store }

func openRocksDB(c Config) (Store, error) {
	dir := C.CString(c.Dir)
	defer C.free(unsafe.Pointer(dir))
	settings := C.CString(fmt.Sprintf(rocksSettings, c.Memtable(), 4*c.Memtable(), c.cache(), filterBitsPerKey))
	defer C.free(unsafe.Pointer(settings))
	var sync C.int
	if c.Sync {
		sync = 1
	}
	var failure *C.char
	store := C.store_open(dir, settings, sync, &failure)
	if err := takeError(&failure); err != nil {
		return nil, err
	}
	return rocksStore{store}, nil
}

func (s rocksStore) EmptyCall() { C.empty_call() }

func (s rocksStore) Wait() error {
	var failure *C.char
	C.store_wait(s.store, &failure)
	return takeError(&failure)
}

func (s rocksStore) NewClient(Expect) Client { return &rocksClient{c: C.client_open(s.store)} }

func (s rocksStore) Close() error {
	C.store_close(s.store)
	return nil
}

type rocksClient struct {
	c  *C.client
	in []byte // packed fields for the next call
}

func (r *rocksClient) Get(key []byte) ([]byte, error) {
	value := C.client_get(r.c, chars(key), C.size_t(len(key)))
	return view(value.data, value.size), takeError(&r.c.err)
}

func (r *rocksClient) GetMany(keys [][]byte, visit func(key, value []byte)) error {
	for chunk := range slices.Chunk(keys, C.max_many) {
		r.in = r.in[:0]
		for _, key := range chunk {
			r.pack(key)
		}
		C.client_get_many(r.c, chars(r.in), C.size_t(len(chunk)))
		if err := takeError(&r.c.err); err != nil {
			return err
		}
		out := view(r.c.out, r.c.out_len)
		for _, key := range chunk {
			visit(key, unpack(&out))
		}
	}
	return nil
}

func (r *rocksClient) Scan(start []byte, limit int, visit func(key, value []byte)) error {
	for {
		limit -= int(C.client_scan(r.c, chars(start), C.size_t(len(start)), C.size_t(limit)))
		for out := view(r.c.out, r.c.out_len); len(out) > 0; {
			key := unpack(&out)
			visit(key, unpack(&out))
		}
		if r.c.iter == nil {
			return takeError(&r.c.err)
		}
	}
}

func (r *rocksClient) Put(key, value []byte) error {
	C.client_put(r.c, chars(key), C.size_t(len(key)), chars(value), C.size_t(len(value)))
	return takeError(&r.c.err)
}

func (r *rocksClient) PutBatch(keys, values [][]byte) error {
	r.in = r.in[:0]
	for i, key := range keys {
		r.pack(key)
		r.pack(values[i])
	}
	C.client_put_batch(r.c, chars(r.in), C.size_t(len(keys)))
	return takeError(&r.c.err)
}

func (r *rocksClient) Close() error {
	C.client_close(r.c)
	return nil
}

func (r *rocksClient) pack(field []byte) {
	r.in = append(binary.NativeEndian.AppendUint32(r.in, uint32(len(field))), field...)
}

// unpack takes the first field off out. An empty field is nil.
func unpack(out *[]byte) []byte {
	end := 4 + binary.NativeEndian.Uint32(*out)
	field := (*out)[4:end]
	*out = (*out)[end:]
	if len(field) == 0 {
		return nil
	}
	return field
}

func chars(b []byte) *C.char { return (*C.char)(unsafe.Pointer(unsafe.SliceData(b))) }

func view(p *C.char, n C.size_t) []byte { return unsafe.Slice((*byte)(unsafe.Pointer(p)), n) }

// takeError turns RocksDB's message, if there is one, into an error, and frees it.
func takeError(message **C.char) error {
	if *message == nil {
		return nil
	}
	err := fmt.Errorf("rocksdb: %s", C.GoString(*message))
	C.free(unsafe.Pointer(*message))
	*message = nil
	return err
}
