//go:build !etcd

package main

import "errors"

func grpcSystems(etcd string) ([]system, error) {
	if etcd != "" {
		return nil, errors.New("-etcd needs a build with -tags etcd")
	}
	return nil, nil
}
