// Prints each file as a line of JSON: its pairs, or null if the library refuses it.
// The first argument names the library: ini or env.
package main

import (
	"encoding/json"
	"fmt"
	"os"

	"github.com/joho/godotenv"
	"gopkg.in/ini.v1"
)

func readIni(path string) [][2]string {
	file, err := ini.Load(path)
	if err != nil {
		return nil
	}
	pairs := [][2]string{}
	for _, section := range file.Sections() {
		for _, key := range section.Keys() {
			pairs = append(pairs, [2]string{section.Name() + "/" + key.Name(), key.Value()})
		}
	}
	return pairs
}

func readEnv(path string) [][2]string {
	values, err := godotenv.Read(path)
	if err != nil {
		return nil
	}
	pairs := [][2]string{}
	for name, value := range values {
		pairs = append(pairs, [2]string{name, value})
	}
	return pairs
}

func main() {
	read := map[string]func(string) [][2]string{"ini": readIni, "env": readEnv}[os.Args[1]]
	for _, path := range os.Args[2:] {
		line, _ := json.Marshal(read(path))
		fmt.Println(string(line))
	}
}
