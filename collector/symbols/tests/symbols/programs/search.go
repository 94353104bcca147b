package main

import (
	"os"
	"slices"
)

type Table struct{ keys []int }

//go:noinline
func (table *Table) Find(key int) int {
	return slices.Index(table.keys, key) /* call */
}

func main() {
	os.Exit((&Table{make([]int, len(os.Args))}).Find(0))
}
