// A peer for the end-to-end tests, made of other people's code for profile formats.
//
//	peer otlp FILE   reads OTLP with the OpenTelemetry collector's package
//	peer record      writes the profiles of Go's own runtime
//
// Both write into the current folder.
package main

import (
	"errors"
	"fmt"
	"os"
)

func run(arguments []string) error {
	switch {
	case len(arguments) == 2 && arguments[0] == "otlp":
		return readOTLP(arguments[1])
	case len(arguments) == 1 && arguments[0] == "record":
		return record()
	}
	return errors.New("usage: peer otlp FILE | peer record")
}

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "peer:", err)
		os.Exit(1)
	}
}
