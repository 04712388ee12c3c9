// Command dial is the least that a Go program can do and still be a gate.
package main

import (
	"net"
	"os"
)

func main() {
	conn, err := net.Dial("tcp", os.Args[1])
	if err != nil {
		os.Exit(1)
	}
	_ = conn.Close()
}
