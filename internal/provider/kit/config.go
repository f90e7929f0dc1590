package kit

import (
	"fmt"
	"io"
	"os"

	"github.com/bellows-autoscaler/bellows/internal/text"
)

// ReadConfig reads a small text file, such as that of --cloud-config, as UTF-8.
func ReadConfig(path string) ([]byte, error) {
	const limit = 1 << 20
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	content, err := io.ReadAll(io.LimitReader(text.Reader(f), limit+1))
	if len(content) > limit {
		return nil, fmt.Errorf("%s is larger than 1 MiB", path)
	}
	return content, err
}
