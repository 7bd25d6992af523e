module github.com/winnow/winnow/contrib/datastore

go 1.26.0

require (
	github.com/ipfs/go-datastore v0.9.2
	github.com/winnow/winnow v0.0.0-00010101000000-000000000000
)

require (
	github.com/cespare/xxhash/v2 v2.3.0 // indirect
	github.com/dchest/siphash v1.2.3 // indirect
	github.com/google/btree v1.1.3 // indirect
	github.com/google/uuid v1.6.0 // indirect
	github.com/ipfs/go-detect-race v0.0.1 // indirect
	github.com/klauspost/compress v1.20.5 // indirect
	golang.org/x/sys v0.50.0 // indirect
)

replace github.com/winnow/winnow => ../..
