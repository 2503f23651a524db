package main

import "os"

func Example() {
	run(os.Stdout)
	// Output:
	// An ordinary page: https://news.example/
	//     allowed: 200 OK, 5 bytes
	// A private address: http://10.0.0.5/admin
	//     stopped: the destination is not a public address (private_address: 10.0.0.5 is in 10.0.0.0/8)
	// A name that is public now: https://rebind.example/
	//     allowed: 200 OK, 5 bytes
	// The same name, rebound: https://rebind.example/
	//     stopped: the destination is not a public address (private_address: 127.0.0.1 is in 127.0.0.0/8)
	// A redirect inward: https://short.example/
	//     stopped: the destination is not a public address (private_address: 192.168.1.9 is in 192.168.0.0/16)
	// A gzip bomb: https://bomb.example/
	//     stopped: the response is larger than 20971520 bytes (response_too_large)
}
