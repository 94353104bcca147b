// Goroutines that are preempted by signals, grow their stacks, collect garbage and recover from a fault.
package main

import (
	"fmt"
	"runtime"
	"sync"
)

type node struct{ left, right *node }

//go:noinline
func sum(values []int) (total int) {
	for i := 0; i < len(values); i++ {
		total += values[i] // @summing
	}
	return total
}

func grow(depth int) *node {
	if depth == 0 {
		return nil
	}
	return &node{grow(depth - 1), grow(depth / 8)}
}

func dereference(missing *node) (message any) {
	defer func() { message = recover() }()
	return missing.left.right
}

func main() {
	values := make([]int, 100000)
	for i := range values {
		values[i] = i
	}
	totals := make([]int, 8)
	var group sync.WaitGroup
	for worker := range totals {
		group.Add(1)
		go func(worker int) {
			defer group.Done()
			for round := 0; round < 50; round++ {
				totals[worker] += sum(values)
				grow(100)
			}
			runtime.GC()
		}(worker)
	}
	group.Wait()
	fmt.Println(totals, dereference(nil))
}
