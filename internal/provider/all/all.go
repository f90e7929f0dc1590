// Package all registers every provider. A new one adds its line here, and is named nowhere else.
package all

import (
	// Each package calls provider.Register as it is initialised.
	_ "github.com/bellows-autoscaler/bellows/internal/provider/aws"
	_ "github.com/bellows-autoscaler/bellows/internal/provider/azure"
	_ "github.com/bellows-autoscaler/bellows/internal/provider/gce"
	_ "github.com/bellows-autoscaler/bellows/internal/provider/grpc"
	_ "github.com/bellows-autoscaler/bellows/internal/provider/hetzner"
	_ "github.com/bellows-autoscaler/bellows/internal/provider/machines"
)
