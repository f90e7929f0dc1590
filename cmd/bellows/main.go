// Bellows keeps a Kubernetes cluster the right size, and says why for everything it does or declines to do.
package main

import (
	"os"

	"github.com/bellows-autoscaler/bellows/internal/cli"
)

func main() { os.Exit(cli.Main(os.Args)) }
