package s3_test

import (
	"context"
	"fmt"
	"log"

	"github.com/winnow/winnow/backup"
	"github.com/winnow/winnow/backup/s3"
)

// The credentials come from the environment.
func ExampleOpen() {
	bucket, err := s3.Open("s3://backups/store", &s3.Options{Endpoint: "https://storage.example.com"})
	if err != nil {
		log.Fatal(err)
	}
	backups, err := backup.List(context.Background(), bucket)
	if err != nil {
		log.Fatal(err)
	}
	for _, info := range backups {
		fmt.Println(info.Time, info.Bytes)
	}
}
