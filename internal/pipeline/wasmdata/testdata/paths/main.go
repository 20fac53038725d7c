// Command paths takes the ways through a function that depend on its jumps: loops, switches,
// a stack that grows, goroutines that pause, panics and traces.
package main

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"regexp"
	"runtime"
	"slices"
	"strconv"
)

func depth(n int) int {
	if n == 0 {
		runtime.GC()
		return 0
	}
	return depth(n-1) + n%7
}

func at(list []int, i int) (text string) {
	defer func() {
		if cause := recover(); cause != nil {
			_, _, line, _ := runtime.Caller(3)
			text = fmt.Sprint(cause, line)
		}
	}()
	return strconv.Itoa(list[i])
}

func main() {
	numbers, results := make(chan int), []string{strconv.Itoa(depth(3000))}
	go func() {
		defer close(numbers)
		for i := range 500 {
			numbers <- i * 7919 % 503
		}
	}()
	pattern := regexp.MustCompile(`(\d)\d+|range`)
	for n := range numbers {
		results = append(results, pattern.ReplaceAllString(at([]int{1, 22, 333}, n%5), "<$1>"), strconv.FormatFloat(float64(n)/7, 'g', -1, 64))
	}
	slices.Sort(results)
	text, _ := json.Marshal(results)
	fmt.Printf("result %x\n", sha256.Sum256(text))
}
