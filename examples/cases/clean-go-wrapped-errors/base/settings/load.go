package settings

import (
	"encoding/json"
	"os"
)

type Settings struct {
	Port int `json:"port"`
}

func Load(path string) (Settings, error) {
	var s Settings
	data, err := os.ReadFile(path)
	if err != nil {
		return s, err
	}
	err = json.Unmarshal(data, &s)
	return s, err
}
