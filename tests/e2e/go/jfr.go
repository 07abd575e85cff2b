package main

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/grafana/jfr-parser/parser"
	"github.com/grafana/jfr-parser/parser/types"
)

// readJFR prints " KIND.count=N KIND.weight=N" for each kind of sample that Grafana's parser
// knows. It fails if a frame has no name.
func readJFR(path string) error {
	bytes, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	reader := parser.NewParser(bytes, parser.Options{})
	totals := map[string]uint64{}
	named := true
	add := func(kind string, stack types.StackTraceRef, count, weight uint64) {
		totals[kind+".count"] += count
		totals[kind+".weight"] += weight
		named = named && hasNames(reader, stack)
	}
	for {
		event, err := reader.ParseEvent()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return err
		}
		switch ids := &reader.TypeMap; event {
		case ids.T_EXECUTION_SAMPLE:
			add("cpu", reader.ExecutionSample.StackTrace, 1, 0)
		case ids.T_WALL_CLOCK_SAMPLE:
			add("wall", reader.WallClockSample.StackTrace, uint64(reader.WallClockSample.Samples), 0)
		case ids.T_ALLOC_IN_NEW_TLAB:
			add("alloc", reader.ObjectAllocationInNewTLAB.StackTrace, 1, reader.ObjectAllocationInNewTLAB.TlabSize)
		case ids.T_LIVE_OBJECT:
			add("live", reader.LiveObject.StackTrace, 1, reader.LiveObject.AllocationSize)
		case ids.T_MONITOR_ENTER:
			add("lock", reader.JavaMonitorEnter.StackTrace, 1, reader.JavaMonitorEnter.Duration)
		case ids.T_THREAD_PARK:
			add("lock", reader.ThreadPark.StackTrace, 1, reader.ThreadPark.Duration)
		case ids.T_MALLOC:
			add("nativemem", reader.Malloc.StackTrace, 1, reader.Malloc.Size)
		}
	}
	if !named {
		return errors.New("a frame has no name")
	}
	for name, total := range totals {
		fmt.Printf(" %s=%d\n", name, total)
	}
	return nil
}

func hasNames(reader *parser.Parser, stack types.StackTraceRef) bool {
	trace := reader.GetStacktrace(stack)
	if trace == nil {
		return stack == 0
	}
	for _, frame := range trace.Frames {
		method := reader.GetMethod(frame.Method)
		if method == nil || reader.GetSymbolString(method.Name) == "" {
			return false
		}
	}
	return true
}
