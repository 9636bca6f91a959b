// Ways for a Go program to wait. The first argument chooses one.
package main

import (
	"fmt"
	"net"
	"os"
	"os/signal"
	"time"
)

func serve() {
	listener, _ := net.Listen("tcp", "127.0.0.1:0")
	listener.Accept()
}

func main() {
	switch os.Args[1] {
	case "server":
		serve()
	case "sleep":
		time.Sleep(30 * time.Second)
	case "port-and-sleep":
		go serve()
		time.Sleep(90 * time.Second)
	case "client":
		peer, _ := net.Dial("tcp", "127.0.0.1:"+os.Getenv("FIXTURE"))
		peer.Read(make([]byte, 1))
	case "prompt":
		fmt.Print("Proceed? ")
		fmt.Scanln()
	case "channel":
		// With a signal handler in place, the runtime does not notice the deadlock itself.
		signal.Notify(make(chan os.Signal, 1), os.Interrupt)
		<-make(chan int)
	}
}
