package winnowds_test

import (
	"context"
	"fmt"
	"log"
	"time"

	ds "github.com/ipfs/go-datastore"

	"github.com/winnow/winnow"
	winnowds "github.com/winnow/winnow/contrib/datastore"
)

func Example() {
	db, err := winnow.Open("", &winnow.Options{InMemory: true})
	if err != nil {
		log.Fatal(err)
	}
	store := winnowds.New(db)
	defer store.Close()

	ctx := context.Background()
	key := ds.NewKey("/peers/ada")
	fmt.Println(store.PutWithTTL(ctx, key, []byte("online"), time.Hour))
	value, err := store.Get(ctx, key)
	fmt.Println(string(value), err)
	// Output:
	// <nil>
	// online <nil>
}
