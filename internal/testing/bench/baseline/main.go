// Baseline downloads a URL. The benchmark weighs Satchel against it.
package main

import (
	"io"
	"log"
	"net/http"
	"os"
)

func main() {
	response, err := http.Get(os.Args[len(os.Args)-1])
	if err == nil {
		_, err = io.Copy(os.Stdout, response.Body)
		_ = response.Body.Close()
	}
	if err != nil {
		log.Fatal(err)
	}
}
