package main

import (
	"context"
	"errors"
	"os"
	"runtime"
	"runtime/pprof"
	"sync"
	"time"
)

var (
	sink uint64
	kept [][]byte
)

// Small enough to be inlined into burn.
func churn(value uint64) uint64 {
	for i := uint64(0); i < 100000; i++ {
		value = value*6364136223846793005 + i
	}
	return value
}

//go:noinline
func burn(context.Context) {
	for range 3000 {
		sink = churn(sink)
	}
}

//go:noinline
func allocate() {
	for i := range 20000 {
		kept = append(kept[:i/2], make([]byte, 1000))
	}
}

//go:noinline
func contend(lock *sync.Mutex) {
	for range 10 {
		lock.Lock()
		time.Sleep(time.Millisecond)
		lock.Unlock()
	}
}

func save(name string, write func(*os.File) error) error {
	file, err := os.Create("go-" + name + ".pb.gz")
	if err != nil {
		return err
	}
	return errors.Join(write(file), file.Close())
}

// record writes go-KIND.pb.gz, for cpu, heap, mutex, block and goroutine.
func record() error {
	runtime.SetMutexProfileFraction(1)
	runtime.SetBlockProfileRate(1)
	err := save("cpu", func(file *os.File) error {
		defer pprof.StopCPUProfile()
		started := pprof.StartCPUProfile(file)
		pprof.Do(context.Background(), pprof.Labels("endpoint", "/orders"), burn)
		return started
	})

	allocate()
	runtime.GC()
	var lock sync.Mutex
	var workers sync.WaitGroup
	for range 3 {
		workers.Go(func() { contend(&lock) })
	}
	workers.Wait()

	for _, name := range []string{"heap", "mutex", "block", "goroutine"} {
		write := func(file *os.File) error { return pprof.Lookup(name).WriteTo(file, 0) }
		err = errors.Join(err, save(name, write))
	}
	return err
}
