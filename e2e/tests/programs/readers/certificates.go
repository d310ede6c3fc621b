// Prints how many certificates Go loads from each bundle that is named.
package main

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"log"
	"os"
)

func main() {
	for _, path := range os.Args[1:] {
		bundle, err := os.ReadFile(path)
		if err != nil {
			log.Fatal(err)
		}
		count := 0
		for block, rest := pem.Decode(bundle); block != nil; block, rest = pem.Decode(rest) {
			if block.Type != "CERTIFICATE" {
				continue
			}
			if _, err := x509.ParseCertificate(block.Bytes); err != nil {
				log.Fatalf("%v\n%s", err, pem.EncodeToMemory(block))
			}
			count++
		}
		fmt.Println(count)
	}
}
