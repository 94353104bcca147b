// Loads whose pattern follows from the source.
package main

import "math/rand"

type node struct{ next *node }

var sink uint64

//go:noinline
func forward(words []uint64) (sum uint64) {
	for _, word := range words {
		sum = sum*3 + word // @forward
	}
	return
}

//go:noinline
func lookup(words []uint64, index []int) (sum uint64) {
	for _, at := range index {
		sum = sum*3 + words[at] // @lookup
	}
	return
}

//go:noinline
func walk(at *node) (length uint64) {
	for ; at != nil; length++ {
		at = at.next // @list
	}
	return
}

func main() {
	words := make([]uint64, 1<<16)
	index := rand.New(rand.NewSource(1)).Perm(len(words))
	nodes := make([]node, len(words))
	for i := 1; i < len(index); i++ {
		nodes[index[i-1]].next = &nodes[index[i]]
	}
	for pass := 0; pass < 32; pass++ {
		sink += forward(words) + lookup(words, index) + walk(&nodes[index[0]])
	}
}
