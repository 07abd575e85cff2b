// A peer for the end-to-end tests, made of other people's code for profile formats.
//
//	peer otlp FILE KEY   reads OTLP with the OpenTelemetry collector's package
//	peer jfr FILE        reads JFR with Grafana's parser
//	peer record          writes the profiles of Go's own runtime
//	peer serve           stands in for the backends that profiles are pushed to
//
// Files go into the current folder.
package main

import (
	"errors"
	"fmt"
	"os"
)

func run(arguments []string) error {
	switch {
	case len(arguments) == 3 && arguments[0] == "otlp":
		return readOTLP(arguments[1], arguments[2])
	case len(arguments) == 2 && arguments[0] == "jfr":
		return readJFR(arguments[1])
	case len(arguments) == 1 && arguments[0] == "record":
		return record()
	case len(arguments) == 1 && arguments[0] == "serve":
		return serve()
	}
	return errors.New("usage: peer otlp FILE KEY | peer jfr FILE | peer record | peer serve")
}

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "peer:", err)
		os.Exit(1)
	}
}
