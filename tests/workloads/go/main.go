// A Go program with cgo. It computes in Go and in C, collects garbage beside a loop that only a
// signal can preempt, recovers from faults, runs Go's own profiler, and listens for every signal.
// Usage: go_host
package main

/*
#include <stdlib.h>
#include <time.h>

static void* volatile kept;

static double CpuMs(clockid_t clock) {
  struct timespec now;
  clock_gettime(clock, &now);
  return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

// Returns the CPU time that it used.
__attribute__((noinline)) double WorkInC(void) {
  const double start = CpuMs(CLOCK_THREAD_CPUTIME_ID);
  for (volatile long i = 0; i < 3000000; i++) continue;
  kept = malloc(1 << 20);
  free(kept);
  return CpuMs(CLOCK_THREAD_CPUTIME_ID) - start;
}
*/
import "C"

import (
	"bytes"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"runtime/pprof"
	"syscall"
	"time"
)

var nowhere *int

//go:noinline
func spin() {
	for {
	}
}

func recovers() (recovered bool) {
	defer func() { recovered = recover() != nil }()
	*nowhere = 1
	return false
}

func main() {
	signals := make(chan os.Signal, 1<<16)
	signal.Notify(signals)
	var profile bytes.Buffer
	good := pprof.StartCPUProfile(&profile) == nil
	go spin()
	inC := 0.0
	for inC < 400 {
		done := make(chan float64)
		go func() { done <- float64(C.WorkInC()) }()
		inC += <-done
		runtime.GC()
		good = recovers() && good
	}
	pprof.StopCPUProfile()
	// Go leaves without libc's exit, so what is not in the journal by then, up to a second, is lost.
	time.Sleep(2 * time.Second)
	strays := 0
	for len(signals) > 0 {
		if <-signals != syscall.SIGURG { // Go's own, for preemption.
			strays++
		}
	}
	verdict := "FAIL"
	if good && strays == 0 && profile.Len() > 0 {
		verdict = "ok"
	}
	fmt.Printf("%s strays=%d c_ms=%.1f\n", verdict, strays, inC)
}
