package winnowprom_test

import (
	"fmt"
	"log"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/winnow/winnow"
	winnowprom "github.com/winnow/winnow/contrib/prometheus"
)

func ExampleNewCollector() {
	db, err := winnow.Open("", &winnow.Options{InMemory: true})
	if err != nil {
		log.Fatal(err)
	}
	defer db.Close()

	orders := prometheus.WrapRegistererWith(prometheus.Labels{"store": "orders"}, prometheus.NewRegistry())
	fmt.Println(orders.Register(winnowprom.NewCollector(db)))
	// Output: <nil>
}
