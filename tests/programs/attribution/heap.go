// Two kinds of block from two lines, of which one is chased and keeps the collector busy.
package main

import "fmt"

type node struct {
	next *node
	pad  [7]int64
}

var small []int64

func main() {
	const count = 1 << 21
	nodes := make([]*node, count) // @index
	for n := range nodes {
		nodes[n] = new(node) // @nodes
	}
	for n, each := range nodes {
		each.next = nodes[(n*1664525+1013904223)%count]
	}
	small = make([]int64, 512)
	left, right := make([]int64, count/2), make([]int64, count/4)
	ages := map[int]int{}
	for n := 0; n < 100000; n++ {
		ages[n] = n
	}
	at := nodes[0]
	for n := 0; n < count; n++ {
		at = at.next // @chase
		small[n%512]++
	}
	fmt.Println(at.pad[0], small[3], left[len(ages)], right[len(ages)])
}
