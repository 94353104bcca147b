// Phases of ordinary Go, which are run as those of phases.cc are. None allocates while it is timed.
package main

import (
	"container/list"
	"fmt"
	"math/rand"
	"os"
	"runtime"
	"sort"
	"strings"
	"time"
)

var state uint64 = 88172645463325252
var sink int

func below(limit int) int {
	state ^= state << 13
	state ^= state >> 7
	state ^= state << 17
	return int(state >> 32 * uint64(limit) >> 32)
}

func sized(small, large int) int {
	if os.Getenv("HOT") != "" {
		return small
	}
	return large
}

// The benchmark finds a phase's cost under this name.
//
//go:noinline
func measured_steps(steps int, step func(int) int) {
	for n := 0; n < steps; n++ {
		sink += step(n)
	}
}

func timed(steps int, step func(int) int) {
	runtime.GC()
	start := time.Now()
	measured_steps(steps, step)
	fmt.Println(time.Since(start).Seconds())
}

func words(count int) []string {
	all := make([]string, count)
	for _, at := range rand.Perm(count) {
		all[at] = fmt.Sprintf("a-key-of-some-length-%09d", at)
	}
	return all
}

type node struct {
	left, right *node
	key         int
}

func insert(at *node, key int) *node {
	if at == nil {
		return &node{key: key}
	} else if key < at.key {
		at.left = insert(at.left, key)
	} else {
		at.right = insert(at.right, key)
	}
	return at
}

var phases = map[string]func(){
	"map_ints": func() {
		size, table := sized(600, 2000000), map[int]int{}
		for key := 0; key < size; key++ {
			table[key] = key
		}
		timed(3000000, func(int) int { return table[below(size)] })
	},
	"map_update_in_l3": func() {
		size, table := sized(600, 150000), map[int]int{}
		for key := 0; key < size; key++ {
			table[key] = key
		}
		timed(8000000, func(n int) int { table[below(size)] = n; return n })
	},
	"map_strings": func() {
		keys, table := words(sized(200, 500000)), map[string]int{}
		for at, key := range keys {
			table[key] = at
		}
		timed(1500000, func(int) int { return table[keys[below(len(keys))]] })
	},
	"search_rows": func() {
		rows := make([][]int, sized(2, 12000))
		for at := range rows {
			rows[at] = make([]int, 1024)
			for n := range rows[at] {
				rows[at][n] = n
			}
		}
		timed(700000, func(int) int { return sort.SearchInts(rows[below(len(rows))], below(1024)) })
	},
	"tree_find": func() {
		trees := make([]*node, sized(1, 4000))
		for _, key := range rand.New(rand.NewSource(1)).Perm(400) {
			for at := range trees {
				trees[at] = insert(trees[at], key)
			}
		}
		timed(600000, func(int) int {
			at, key := trees[below(len(trees))], below(400)
			for at.key != key {
				if key < at.key {
					at = at.left
				} else {
					at = at.right
				}
			}
			return key
		})
	},
	"least_recently_used": func() {
		order, elements := list.New(), make([]*list.Element, sized(300, 1000000))
		for at := range elements {
			elements[at] = order.PushBack(nil)
		}
		timed(4000000, func(n int) int { order.MoveToFront(elements[below(len(elements))]); return n })
	},
	"interfaces": func() {
		all := make([]fmt.Stringer, sized(300, 1500000))
		for _, at := range rand.Perm(len(all)) {
			all[at] = &strings.Builder{}
		}
		timed(12000000, func(n int) int { return len(all[n%len(all)].String()) })
	},
	"find_in_strings": func() {
		all := words(sized(300, 1500000))
		timed(3000000, func(int) int { return strings.Index(all[below(len(all))], "h-0") })
	},
}

func main() {
	if len(os.Args) > 1 {
		phases[os.Args[1]]()
		return
	}
	for name := range phases {
		fmt.Println(name)
	}
}
