// A short program on the usual packages.
package main

import (
	"fmt"
	"sort"
	"strings"
)

func main() {
	words := strings.Fields("heron ox NUMBER")
	sort.Strings(words)
	fmt.Println(words[0])
}
