package site

import (
	"embed"
	"path"
)

//go:embed static
var assets embed.FS

// Asset returns a built-in file. The server is released for Linux, macOS and Windows.
func Asset(name string) ([]byte, error) {
	return assets.ReadFile(path.Join("static", name))
}
